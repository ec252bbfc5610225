"""Choose among many candidates by timing them."""
