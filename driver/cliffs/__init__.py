"""Find what Triton will make slow, and get the facts that make it fast from a launch or from a test."""
