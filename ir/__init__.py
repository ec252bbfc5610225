"""Triton IR as plain data, and its printer."""
