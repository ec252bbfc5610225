"""What other orders of the rule sets would give."""
