"""Tuning at a kernel's first launch: rival binaries race on the launch's own arguments."""
