"""Rules for egg-triton. The .egg files beside this one are the whole pack."""
