"""A fuzzer of whole kernels: it draws them from a grammar, and holds their binaries to NumPy's results."""
