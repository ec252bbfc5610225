"""Take one kernel from TTIR to a binary through egg-triton, check it, and take stock's if it fails."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from egg_triton.frontends.parser import mlir
from egg_triton.plugin import specialisation
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.hazards import HOPPER, hazards
from egg_triton.plugin.head_start import goes_unnoticed
from egg_triton.plugin.regressions import Comparison
from egg_triton.plugin.reproducers import describe_failure
from egg_triton.plugin.stages import Compilation
from egg_triton.plugin.waits import cured, serialized

type Metadata = dict[str, Any]
type Stages = dict[str, Callable[[Any, Metadata], Any]]

_RACE = "would touch a register that an unfinished MMA still uses"


class GraphsFound(Exception):
    """Carries a kernel's e-graphs out of Triton's `compile`, which then builds and caches no binary."""

    def __init__(self, compilation: Compilation, identity: str) -> None:
        self.compilation, self.identity = compilation, identity


class Guard:
    """Stands in for the stages from `ttgir` on, and keeps the TTIR so that either side can start again."""

    def __init__(self, activation: Activation, backend: Any, options: Any, stages: Stages) -> None:
        self._activation = activation
        self._compilation = Compilation(activation.settings, backend, options)
        names = list(stages)
        self._stock = {name: stages[name] for name in names[names.index("ttgir") :]}
        self._is_ours = False
        """Whether the later stages work on IR that we changed."""
        self._is_timed = False
        self._outputs: dict[str, Any] = {}
        self._comparison: Comparison | None = None
        self._ttir, self._kernel = "", ""
        self._context: Any = None
        self._metadata: Metadata = {}
        """As it was before the `ttgir` stage."""

    def stages(self) -> Stages:
        return {name: partial(self._stage, name) for name in self._stock}

    def _stage(self, name: str, module: Any, metadata: Metadata) -> Any:
        goes_on = False
        try:
            result = (
                self._make_ttgir(module, metadata) if name == "ttgir" else self._later(name, module, metadata)
            )
            goes_on = name != [*self._stock][-1]
            return result
        finally:
            if self._compilation.head_start and not goes_on:
                self._compilation.head_start.close()

    def _make_ttgir(self, module: Any, metadata: Metadata) -> Any:
        activation, compilation, stock = self._activation, self._compilation, self._stock["ttgir"]
        metadata |= {"egg_triton_rules": [], "egg_triton_notes": []}
        metadata |= {"egg_triton_failure": "", "egg_triton_warning": ""}
        self._ttir = module.str()
        applies = compilation.applies(self._ttir)
        if activation.probing:
            identity, compilation.constraints = compilation.identity(module), activation.constraints or {}
            compilation.make_ttgir(stock, module, metadata)
            raise GraphsFound(compilation, identity)
        constraints = activation.constraints or {}
        if (
            applies
            and activation.winners
            and (winner := activation.winners.get(compilation.identity(module)))
        ):
            metadata["egg_triton_notes"] = ["chosen by the tuning record"]
            applies, constraints = winner.steering is not None, winner.steering or {}
            self._is_timed = True
        if not applies and not activation.is_rival:
            return stock(module, metadata)
        compilation.constraints = constraints
        if specialisation.is_asked_for(self._ttir, compilation.target.hardware):
            compilation.left_out = frozenset({specialisation.PASS})
        self._is_ours, self._metadata = True, dict(metadata)
        self._context, self._kernel = module.context, module.get_entry_func_name()
        may_stay_stock = not (self._is_chosen or compilation.left_out or compilation.stands_in(self._ttir))
        if may_stay_stock and goes_unnoticed(compilation.backend, compilation.options):
            compilation.start_ahead(self._ttir, metadata)
        result = self._attempt("ttgir", partial(self._ours, cured, metadata, module), metadata)
        self._is_ours &= bool(compilation.rules_used) or activation.is_rival
        return result

    def _ours(self, add_waits: Callable[[Any], Any], metadata: Metadata, ttir: Any = None) -> Any:
        compilation = self._compilation
        ttgir = compilation.make_ttgir(self._stock["ttgir"], ttir or self._fresh_ttir(), metadata)
        metadata["egg_triton_rules"] = compilation.rules_used
        metadata["egg_triton_notes"] = [*metadata["egg_triton_notes"], *compilation.notes]
        if not compilation.rules_used and not self._activation.is_rival:
            return self._stock["ttgir"](self._fresh_ttir(), metadata) if compilation.left_out else ttgir
        metadata["egg_triton_notes"] += [specialisation.NOTE] * bool(compilation.left_out)
        if not (self._comparison or compilation.target.calibrated or self._is_chosen):
            self._comparison = Comparison(
                self._ttir, self._context, compilation.target, compilation.backend, compilation.options
            )
        return add_waits(ttgir)

    def _fresh_ttir(self) -> Any:
        return mlir.parse(self._ttir, self._context)

    @property
    def _is_chosen(self) -> bool:
        """Whether the user or a timing picked the form, so that only a wrong binary may overrule it."""
        activation = self._activation
        steered = self._compilation.constraints or activation.settings.constraints
        return bool(steered or self._is_timed or activation.is_rival)

    def _later(self, name: str, module: Any, metadata: Metadata) -> Any:
        if not self._is_ours or module is not [*self._outputs.values()][-1]:
            # Unless it is stock's, the user has overridden the last stage's output with a file.
            self._is_ours = False
            head_start = self._compilation.head_start
            ready = head_start and head_start.take(name, module, metadata)
            return ready or self._stock[name](module, metadata)
        return self._attempt(name, partial(self._stock[name], module, metadata), metadata)

    def _attempt(self, name: str, stage: Callable[[], Any], metadata: Metadata) -> Any:
        """Some of Triton's passes fail at random, so ours is tried a second time."""
        again = partial(self._restart, partial(self._ours, cured), name, metadata)
        for run in (stage, again):
            try:
                self._outputs[name] = run()
                self._check(name, metadata)
                return self._outputs[name]
            except BaseException as error:
                # A panic in egglog is no Exception.
                if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                    raise
                failure = error
        # Outside the handler: if stock fails too, the error is its own, with nothing of ours attached.
        result = self._as_stock(name, metadata)
        metadata["egg_triton_failure"] = describe_failure(
            self._kernel, name, self._ttir, self._activation, self._compilation, failure
        )
        if self._activation.strict:
            raise RuntimeError(metadata["egg_triton_failure"]) from failure
        return result

    def _check(self, name: str, metadata: Metadata) -> None:
        if name == "llir" and not self._is_chosen and not self._fits(metadata):
            # Where stock does not compile, ours stands, and Triton says at launch what it lacks.
            with suppress(Exception):
                self._as_stock(name, metadata, "the rules' form needs too much on-chip memory")
        if name == "cubin" and self._compilation.options.arch == HOPPER:
            self._end_race(metadata)
        comparison = self._is_ours and name == [*self._stock][-1] and self._comparison
        if comparison and (worse := comparison.regression(self._outputs, metadata)):
            chip = self._compilation.chip
            self._as_stock(name, metadata, f"{chip} has no fitted costs, and the rules' form has {worse}")

    def _fits(self, metadata: Metadata) -> bool:
        chip = self._compilation.target.hardware
        limit = math.inf if chip.shared_memory is None else chip.shared_memory
        columns = metadata.get("tmem_size") or 0
        return bool(metadata["shared"] <= limit and columns <= (chip.tensor_memory_columns or math.inf))

    def _end_race(self, metadata: Metadata) -> None:
        if not (found := hazards(self._outputs["cubin"])):
            return
        self._restart(partial(self._ours, serialized), "cubin", metadata)
        if not hazards(self._outputs["cubin"]):
            note = f"waits after each MMA, since its faster binary {_RACE} ({found[0]})"
            metadata["egg_triton_notes"] = [*metadata["egg_triton_notes"], note]
            return
        reason = f"the rules' binary {_RACE} ({found[0]})"
        warning = f"egg-triton compiled {self._kernel} as stock: {reason}."
        if hazards(self._as_stock("cubin", metadata, reason)):
            warning += " So does stock's, and its results may be wrong; num_stages=1 avoids that."
        metadata["egg_triton_warning"] = warning

    def _as_stock(self, last: str, metadata: Metadata, reason: str = "") -> Any:
        start = partial(self._stock["ttgir"], self._fresh_ttir())
        result = self._restart(start, last, metadata)
        self._is_ours = False
        if reason:
            metadata["egg_triton_notes"] = [f"left as stock: {reason}"]
        return result

    def _restart(self, make_ttgir: Callable[[Metadata], Any], last: str, metadata: Metadata) -> Any:
        """Run the stages up to `last` afresh. Only if they succeed is what the last run left replaced."""
        own = dict(self._metadata)
        outputs: dict[str, Any] = {}
        earlier: dict[str, str | bytes] = {}
        for name, stage in self._stock.items():
            module = outputs[name] = stage([*outputs.values()][-1], own) if outputs else make_ttgir(own)
            if name == last:
                break
            # The next stage lowers a module in place.
            earlier[name] = module if isinstance(module, bytes) else str(module)
        _replace_cached(metadata["hash"], earlier)
        metadata.clear()
        metadata |= own
        self._outputs = outputs
        return module


def _replace_cached(key: str, outputs: dict[str, str | bytes]) -> None:
    """Triton has already stored our output of those stages, and shows it as `kernel.asm`."""
    from triton.runtime.cache import get_cache_manager

    cache = get_cache_manager(key)
    for name, output in outputs.items() if hasattr(cache, "cache_dir") else ():
        for path in Path(cache.cache_dir).glob(f"*.{name}"):
            cache.put(output, path.name)
