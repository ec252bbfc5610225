"""What a rule assumes and claims: its conditions as a pattern, the types that fit, and its terms."""
