"""On a chip whose costs were never fitted, our binary must be no worse than stock's, if stock has one."""

import re
from concurrent.futures import Future
from functools import cached_property
from typing import Any

from egg_triton.extract.targets.stock import stock_is_wrong
from egg_triton.extract.targets.target import Target
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.nodes import Module
from egg_triton.ir.types import Tensor
from egg_triton.plugin.baseline import stock_demands
from egg_triton.plugin.resource_usage import Demands, demands_of

_FIGURES = {"mmas": "MMAs", "spills": "bytes of spills", "loop_instructions": "instructions in its loop"}
_DOTS = ("tt.dot", "tt.dot_scaled")


class Comparison:
    """Made once the rules have changed a kernel, so that stock's compile runs beside the rest of ours."""

    def __init__(self, ttir: str, context: Any, target: Target, backend: Any, options: Any) -> None:
        self._ttir, self._target, self._backend, self._options = ttir, target, backend, options
        module = from_generic_form(mlir.generic_form(ttir, context), "<ttir>")
        self._is_needed = not (_refuses(backend, ttir) or _may_be_wrong(module, target))
        if self._is_needed and re.search(r"tt\.dot|scf\.(for|while)", ttir):
            self._stock.done()

    @cached_property
    def _stock(self) -> Future[Demands | None]:
        return stock_demands(self._ttir, self._backend.target, self._options)

    def regression(self, asm: dict[str, Any], metadata: dict[str, Any]) -> str:
        """In what ours is worse, or nothing."""
        if not self._is_needed:
            return ""
        ours, figures = demands_of(asm, metadata["name"], metadata["shared"]), dict(_FIGURES)
        if self._target.hardware.shared_memory is None:
            figures["shared"] = "bytes of shared memory"
        if not any(getattr(ours, name) for name in figures) or not (stock := self._stock.result()):
            return ""
        return ", and ".join(
            f"{getattr(ours, name)} {words} where stock has {getattr(stock, name)}"
            for name, words in figures.items()
            if getattr(ours, name) > getattr(stock, name)
        )


def _refuses(backend: Any, ttir: str) -> bool:
    """The front end has let through the precisions that only our rules lower."""
    allowed = type(backend).parse_options(backend, {}).allowed_dot_input_precisions
    return not set(re.findall(r"inputPrecision = (\w+)", ttir)) <= set(allowed)


def _may_be_wrong(module: Module, target: Target) -> bool:
    if stock_is_wrong(module, target):
        return True
    return target.hardware.mma == "tcgen05" and _misleads_accumulator_init(module)


def _misleads_accumulator_init(module: Module) -> bool:
    """Triton's pass is right for one dot on an accumulator that no condition clears."""
    ops = list(module.root.walk())
    dots = [op for op in ops if op.name in _DOTS]
    sums = {dot.result for dot in dots}
    choices = [
        op
        for op in ops
        if op.name in ("scf.if", "arith.select") and not isinstance(op.operands[0].type, Tensor)
    ]
    chosen = {value.type for op in choices for value in op.results}
    return any(dot.operands[2] in sums or dot.result.type in chosen for dot in dots)
