"""Deciding claims about terms for all their inputs: by enumeration, by an SMT solver, or else by testing."""
