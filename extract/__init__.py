"""Targets, the cost model, choosing nodes, and emitting IR."""
