"""Compile TTIR in a given way, to a guarded binary. These are plain functions, with no hook into Triton."""
