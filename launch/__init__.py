"""Building rival binaries of a kernel, checking them and timing them."""
