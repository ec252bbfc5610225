"""Choosing one node for each e-class."""
