"""The prover. `prover.py` takes one rule through `claims/`, and `judge.py` puts each claim to `solver/`."""
