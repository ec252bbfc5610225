"""The differential sweep. `make test-gpu` runs it, and `docs/safety.md` describes it."""
