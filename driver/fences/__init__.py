"""What keeps Triton from miscompiling a function that we have changed. Each fence is plain IR."""
