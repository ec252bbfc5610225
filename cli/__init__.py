"""The egg-triton command."""
