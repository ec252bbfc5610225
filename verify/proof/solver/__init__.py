"""Settle a goal on scalar terms: by trying every input, by the SMT solver, or by samples."""
