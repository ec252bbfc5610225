"""Writing a choice as IR."""
