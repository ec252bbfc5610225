"""The interpreter, and comparing two programs with it."""
