"""Typed terms over unknown inputs: their elements, their values on samples, and their form as IR."""
