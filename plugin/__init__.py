"""Standing inside Triton's compile, and guarding its result."""
