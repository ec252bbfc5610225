"""The cost model, and fitting its prices to timings."""
