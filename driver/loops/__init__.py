"""Edits to a function's loops, which rules propose and costs choose among."""
