"""Limits on one function's saturation. They are counts, never seconds, so that results repeat."""

from dataclasses import dataclass

DEFAULT_ITERATIONS = 250
_BASE_NODES, _NODES_PER_VALUE = 3000, 30
"""Real kernels reach ten nodes for each value, and pricing takes about a second for every two thousand."""
_BASE_STEPS, _STEPS_PER_VALUE = 1000, 4


@dataclass(frozen=True)
class Budget:
    nodes: int | None = None
    """By default the nodes allowed grow with the function."""
    iterations: int = DEFAULT_ITERATIONS

    def nodes_for(self, values: int) -> int:
        return _BASE_NODES + _NODES_PER_VALUE * values if self.nodes is None else self.nodes

    def steps_for(self, values: int) -> int:
        """Of the analyses, on their way to one fixed point."""
        return _BASE_STEPS + _STEPS_PER_VALUE * values
