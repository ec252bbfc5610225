"""Search for an input on which two modules differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import Module, Op
from egg_triton.ir.recipes import Point, known_in
from egg_triton.verify.equivalence import fills
from egg_triton.verify.equivalence.inputs import Proposer
from egg_triton.verify.equivalence.regridded import Regridded, regridded
from egg_triton.verify.equivalence.roles import roles_in
from egg_triton.verify.equivalence.search import Search
from egg_triton.verify.equivalence.shrinking import LARGEST_DENSE, shrink
from egg_triton.verify.equivalence.trials import IN_MEMORY, Pair, Trial
from egg_triton.verify.equivalence.verdicts import Counterexample, FunctionVerdict, Verdict
from egg_triton.verify.interpreter import tolerance
from egg_triton.verify.interpreter.external import identity
from egg_triton.verify.interpreter.memory import Repeating
from egg_triton.verify.interpreter.numerics import Array, is_float, unsigned
from egg_triton.verify.interpreter.parameters import Parameter, as_array, as_scalar
from egg_triton.verify.interpreter.running import Program, entry_points, full_grid, load_program, program_ids

# Fast math promises nothing near overflow or underflow, so its inputs stay within these magnitudes.
_MODERATE = (2.0**-8, 8.0)


def _given_value(parameter: Parameter, value: Any) -> Array:
    """An array as it is, or one number for every element. `numpy.load` gives bf16 and fp8 as raw elements."""
    if isinstance(value, Repeating):
        if parameter.kind not in IN_MEMORY or value.pattern.itemsize != parameter.dtype.itemsize:
            raise InputError(f"{parameter.name} cannot take a repeating array of {value.pattern.dtype}")
        return value.pattern.view(parameter.dtype)
    if isinstance(value, np.ndarray) and value.dtype == np.dtype(f"V{parameter.dtype.itemsize}"):
        value = value.view(parameter.dtype)
    if parameter.kind == "scalar":
        return as_scalar(parameter, value)
    is_number = isinstance(value, int | float | np.generic | np.ndarray) and not np.ndim(value)
    if not is_number:
        array = np.ascontiguousarray(as_array(parameter, value))
        return array.ravel() if parameter.kind == "pointer" else array
    return np.full(
        parameter.shape if parameter.kind not in ("pointer", "descriptor") else (1,),
        as_scalar(parameter, value),
    )


def _pair(
    before: Program,
    after: Program,
    allowances: Mapping[Op, tolerance.Allowance],
    error: float,
    sized: set[int],
    own: Regridded | None,
) -> Pair:
    old, new = ([(x.kind, x.dtype, x.shape) for x in program.parameters] for program in (before, after))
    if old != new:
        places = after.module.place(after.function), before.module.place(before.function)
        raise InputError(f"{places[0]}: the parameters are not those of {places[1]}")
    return Pair(
        before, before if own else after, allowances, 0.0 if allowances else error, frozenset(sized), own
    )


def _counterexample(pair: Pair, proposer: Proposer, trial: Trial) -> Counterexample:
    """Scales and packed floats are shown as unsigned bytes."""
    arguments: dict[str, Any] = {}
    for index, value in enumerate(pair.bound(trial.input, trial.extents)):
        parameter, array = proposer.parameters[index], trial.input.arguments[index]
        is_code = not is_float(array.dtype) and fills.is_styled(array.dtype, proposer.roles.uses[index])
        array = unsigned(array) if is_code else array
        arguments[parameter.name] = array
        if isinstance(value, Repeating) and value.shape:
            repeating, size = Repeating(array, value.shape), math.prod(value.shape)
            if parameter.kind == "pointers":
                arguments[parameter.name] = (
                    array.reshape(parameter.shape) if size == array.size else repeating
                )
            else:
                arguments[parameter.name] = repeating.dense() if size <= LARGEST_DENSE else repeating
    return Counterexample(arguments, trial.input.grid, trial.difference or "", trial.input.programs)


def _opaque_notes(pair: Pair) -> list[str]:
    named = {identity(op): why for op, why in pair.before.opaque.items()}
    return [f"{why}, so an arbitrary function stood in for it" for why in named.values()]


def _launch(
    grid: Sequence[int] | None, programs: Sequence[Sequence[int]] | None
) -> tuple[Point | None, tuple[Point, ...] | None]:
    """The grid and the programs that were asked for. Without a grid, the smallest that holds them."""
    ids = program_ids(programs, grid)
    if grid is None:
        return tuple(1 + max(axis) for axis in zip(*ids, strict=True)) if ids else None, ids
    return full_grid(grid), ids


def _with_known(arguments: Mapping[str, Any], own: Regridded) -> dict[str, Any]:
    known = known_in(own.recipe)
    for name in (name for name in known if not np.array_equal(arguments.get(name, known[name]), known[name])):
        raise InputError(f"{own.program.module.source}: its recipe holds only where {name} is {known[name]}")
    return {**arguments, **known}


def _refuse_unshared(pair: Pair) -> None:
    """A difference means nothing if it may come from a stand-in that only one program has."""
    old, new = ({identity(op): why for op, why in x.opaque.items()} for x in (pair.before, pair.after))
    if unshared := sorted(old.keys() ^ new.keys()):
        raise InputError(f"{(old | new)[unshared[0]]}, and only one of the programs has it")


def _compare_function(
    name: str, pair: Pair, proposer: Proposer, effort: float, shrinks: bool
) -> FunctionVerdict:
    search = Search(pair, proposer, effort)
    bound = max([pair.relative_error, *(allowance.relative for allowance in pair.allowances.values())])
    if failing := next((trial for trial in search.trials() if trial.difference), None):
        _refuse_unshared(pair)
        smallest = shrink(pair, proposer, search.limits, failing) if shrinks else failing
        found = _counterexample(pair, proposer, smallest)
        return FunctionVerdict(
            name, "different", search.inputs, search.values, bound, found, (*_opaque_notes(pair),)
        )
    if not search.inputs:
        return FunctionVerdict(name, "inconclusive", 0, 0, bound, notes=search.why_inconclusive())
    return FunctionVerdict(
        name, "equal", search.inputs, search.values, bound, notes=(*search.unreached(), *_opaque_notes(pair))
    )


def compare(
    before: Module,
    after: Module,
    *,
    max_error: float | None = None,
    assume_range: tuple[float, float] | None = None,
    fast_math: bool = False,
    arguments: Mapping[str, Any] | None = None,
    grid: Sequence[int] | None = None,
    programs: Sequence[Sequence[int]] | None = None,
    function: str | None = None,
    seed: int = 0,
    effort: float = 1.0,
    shrinks: bool = True,
    reorders: bool = False,
) -> Verdict:
    """Compare each public function of `before` with its namesake in `after`.

    `before` is the specification: an input on which it is undefined is skipped. `arguments` fixes parameters
    by name, and the rest are searched. `effort` scales the search's budgets. `programs` names the
    only programs of the grid to run. With `reorders`, any sum of floats may be added in another order.
    """
    if seed < 0 or not 0 < effort <= 1000:
        raise InputError("the seed must not be negative, and the effort must be above 0 and at most 1000")
    arguments = arguments or {}
    assume_range = assume_range and (float(assume_range[0]), float(assume_range[1]))
    magnitudes = assume_range or (_MODERATE if fast_math else None)
    names = [function] if function else entry_points(before)
    loaded = {name: [load_program(x, name, allow_opaque=True) for x in (before, after)] for name in names}
    known = list(dict.fromkeys(x.name for program, _ in loaded.values() for x in program.parameters))
    if unknown := [name for name in arguments if name not in known]:
        raise InputError(f"{before.source}: {unknown_name('parameter', unknown[0], known)}")
    verdicts = []
    with np.errstate(all="ignore"):
        for name, (old, new) in loaded.items():
            own = regridded(old, new)
            alike = own.alike if own else new
            fixed = _with_known(arguments, own) if own else arguments
            chosen = {index: x for index, x in enumerate(old.parameters) if x.name in fixed}
            given = {index: _given_value(x, fixed[x.name]) for index, x in chosen.items()}
            sized = {index for index, x in chosen.items() if np.ndim(fixed[x.name])}
            shapes = {
                index: arguments[x.name].shape
                for index, x in chosen.items()
                if x.kind == "descriptor" and isinstance(arguments[x.name], Repeating)
            }
            allowances = tolerance.allowances(old.ops, new.ops, max_error, assume_range)
            allowances = tolerance.fast_math_allowances(old.ops) | allowances if fast_math else allowances
            sums = tolerance.sum_allowances(old.ops, new.ops, always=reorders)
            if own and own.reorders:
                adds = tolerance.fast_math_allowances(op for op in old.ops if op.name == "arith.addf")
                allowances = adds | tolerance.allowances(old.ops, (), max_error, assume_range) | allowances
            planned = own and own.known_launch(grid)
            launch = _launch(planned[0], programs or planned[1]) if planned else _launch(grid, programs)
            # Sums get their bound only if they need it, so that equal bits are reported as such.
            for allowed in [allowances, allowances | sums][: 1 + bool(sums)]:
                pair = _pair(old, alike, allowed, max_error or 0.0, sized, own)
                if fast_math and not pair.relative_error:
                    # Any error at all lets a zero change its sign, as it does when an empty sum is added.
                    pair = replace(pair, relative_error=2.0**-60)
                roles, rng = roles_in(old, alike), np.random.default_rng(seed)
                proposer = Proposer(old.parameters, roles, given, shapes, *launch, magnitudes, rng)
                if (
                    verdict := _compare_function(name, pair, proposer, effort, shrinks)
                ).status != "different":
                    break
            verdicts.append(verdict)
    return Verdict(tuple(verdicts))
