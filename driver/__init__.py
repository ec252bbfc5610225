"""One module through encoding, saturation and extraction."""
