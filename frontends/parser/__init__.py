"""IR text to modules and back, through Triton's own parser."""
