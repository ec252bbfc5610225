"""Inline PTX: `syntax` reads it, `instructions` and `conversions` compute it, `packs` runs it on tensors."""
