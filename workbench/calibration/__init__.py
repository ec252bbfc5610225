"""Fitting a target's prices to timings of this machine's GPU."""
