"""Running IR on NumPy arrays."""
