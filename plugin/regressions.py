"""On a chip whose costs were never fitted, our binary must be no worse than stock's, if stock has one."""

import re
from concurrent.futures import Future
from functools import cached_property
from typing import Any

from egg_triton.backend.resource_usage import Demands, demands_of
from egg_triton.extract.targets.target import Target
from egg_triton.plugin.baseline import stock_demands

_FIGURES = {"mmas": "MMAs", "spills": "bytes of spills", "loop_instructions": "instructions in its loop"}


class Comparison:
    def __init__(self, ttir: str, target: Target, backend: Any, options: Any) -> None:
        self._ttir, self._backend, self._options = ttir, backend, options
        self._is_needed = not _refuses(backend, ttir)
        is_unlimited = target.hardware.shared_memory is None
        self._figures = _FIGURES | ({"shared": "bytes of shared memory"} if is_unlimited else {})

    def start(self) -> None:
        """So that stock's compile runs beside the rest of ours."""
        if self._is_needed and re.search(r"tt\.dot|scf\.(for|while)", self._ttir):
            self._stock.done()

    @cached_property
    def _stock(self) -> Future[Demands | None]:
        return stock_demands(self._ttir, self._backend.target, self._options)

    def regression(self, asm: dict[str, Any], metadata: dict[str, Any]) -> str:
        """In what ours is worse, or nothing."""
        if not self._is_needed:
            return ""
        ours = self.demands(asm, metadata)
        is_idle = not any(getattr(ours, name) for name in self._figures)
        return "" if is_idle or not (stock := self._stock.result()) else self.worse(ours, stock)

    @staticmethod
    def demands(asm: dict[str, Any], metadata: dict[str, Any]) -> Demands:
        return demands_of(asm, metadata["name"], metadata["shared"])

    def worse(self, ours: Demands, stock: Demands) -> str:
        return ", and ".join(
            f"{getattr(ours, name)} {words} where stock has {getattr(stock, name)}"
            for name, words in self._figures.items()
            if getattr(ours, name) > getattr(stock, name)
        )


def _refuses(backend: Any, ttir: str) -> bool:
    """The front end has let through the precisions that only our rules lower."""
    allowed = type(backend).parse_options(backend, {}).allowed_dot_input_precisions
    return not set(re.findall(r"inputPrecision = (\w+)", ttir)) <= set(allowed)
