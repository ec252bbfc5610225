"""Stock Triton's binaries beside ours, measured and laid out for people."""
