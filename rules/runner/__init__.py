"""Running rule sets in egglog."""
