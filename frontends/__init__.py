"""Getting IR in: text, Python kernels and Triton's pipeline; and encoding it as terms."""
