"""Search for an input on which two modules differ."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, cycle
from typing import Any

import numpy as np

from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import Module, Op
from egg_triton.ir.types import shape_of
from egg_triton.verify.equivalence import fills
from egg_triton.verify.equivalence.inputs import Proposer, features
from egg_triton.verify.equivalence.roles import roles_in
from egg_triton.verify.equivalence.shrinking import shrink
from egg_triton.verify.equivalence.trials import Input, Pair, Trial, attempt
from egg_triton.verify.equivalence.verdicts import Counterexample, FunctionVerdict, Verdict
from egg_triton.verify.interpreter import tolerance
from egg_triton.verify.interpreter.external import identity
from egg_triton.verify.interpreter.machine import Limits
from egg_triton.verify.interpreter.numerics import Array, is_float, unsigned
from egg_triton.verify.interpreter.parameters import Parameter, as_array, as_scalar
from egg_triton.verify.interpreter.running import Program, entry_points, full_grid, load_program

# Budgets are counted in elements computed, not in seconds, so that a verdict repeats exactly.
_STEERING_WORK = 300_000_000
_STYLING_WORK = 150_000_000
_RUN_WORK = 10_000_000_000
_MAX_TRIALS = 300
_PATIENCE = 25
"""The search for scalars ends after this many inputs in a row that cover nothing new."""
_TRIP_LIMITS = (8, 256, 8192)
_ENOUGH_VARIETY = 200


@dataclass
class _Search:
    pair: Pair
    proposer: Proposer
    effort: float
    limits: Limits = field(default_factory=Limits)
    work: int = 0
    inputs: int = 0
    values: int = 0
    covered: set[tuple[object, ...]] = field(default_factory=set)
    outcomes: dict[Op, set[object]] = field(default_factory=dict)
    cut_loops: set[Op] = field(default_factory=set)
    rejections: Counter[str] = field(default_factory=Counter)
    kept: list[tuple[Input, Trial]] = field(default_factory=list)
    """The inputs that covered something new, as they were proposed."""

    def run(self, input_: Input) -> Trial:
        trial = attempt(self.pair, input_, self.limits)
        self.work += trial.trace.work
        self.cut_loops |= trial.trace.cut_loops
        if trial.rejection:
            self.rejections[trial.rejection] += 1
            return trial
        self.inputs, self.values = self.inputs + bool(trial.compared), self.values + trial.compared
        for op, outcomes in trial.trace.outcomes.items():
            self.outcomes.setdefault(op, set()).update(outcomes)
        if new := features(trial) - self.covered:
            self.covered |= new
            self.kept.append((input_, trial))
        return trial

    def constrain(self) -> Iterator[Trial]:
        """Ordinary data, under scalars and indices that take every path they can."""
        proposer, rng, start, idle = self.proposer, self.proposer.rng, self.work, 0
        has_choices = proposer.constraints() or (proposer.roles.grid_axes and not proposer.grid)
        for _ in range(int(_MAX_TRIALS * self.effort) + 1 if has_choices else 1):
            if self.kept and proposer.constraints() and rng.random() < 0.5:
                parent, run = self.kept[rng.integers(len(self.kept))]
                input_ = proposer.varied(parent, run.trace.distances)
            else:
                input_ = proposer.fresh()
            known = len(self.covered)
            yield self.run(input_)
            idle = 0 if len(self.covered) > known else idle + 1
            # Until something is stored there is no verdict, so that is worth more effort.
            stretch = self.effort * (1 if self.inputs else 8)
            if idle > _PATIENCE * stretch or self.work - start > _STEERING_WORK * stretch:
                return

    def restyle(self) -> Iterator[Trial]:
        """Odd data, under the cheapest scalars that let it through to the output."""
        ranked = sorted(self.kept, key=lambda x: (-min(x[1].variety, _ENOUGH_VARIETY), x[1].trace.work))
        bases = [input_ for input_, trial in ranked[:3] if trial.compared] or [self.proposer.fresh()]
        always, optional = self.proposer.themes()
        for theme, base in zip(always, cycle(bases)):
            yield self.run(self.proposer.restyled(base, theme))
        start = self.work
        more = map(self.proposer.restyled, cycle(bases), optional + always * int(self.effort - 1))
        for input_ in chain(self.proposer.odd_scalars(bases[0]), more):
            if self.work - start > _STYLING_WORK * self.effort:
                return
            yield self.run(input_)

    def trials(self) -> Iterator[Trial]:
        for trips in _TRIP_LIMITS if self.proposer.free() else (np.inf,):
            self.limits = Limits(trips, _RUN_WORK * max(self.effort, 1))
            yield from self.constrain()
            entered = all(any(self.outcomes.get(loop, ())) for loop in self.cut_loops)
            if not self.cut_loops or (self.inputs and entered):
                break
        # Other data will not shorten a run that has already used up the budget.
        if self.covered or self.work < self.limits.work:
            yield from self.restyle()

    def unreached(self) -> Iterator[str]:
        for parameter in self.proposer.outside_range():
            yield f"{parameter.name} was always zero, as {parameter.dtype} has no value in the assumed range"
        program = self.pair.before
        for op in program.ops:
            seen = self.outcomes.get(op, set())
            if op.name in ("scf.for", "scf.while") and not any(seen):
                yield f"{program.module.place(op)}: no input entered this loop"
            elif op.name in ("scf.if", "cf.cond_br", "arith.select") and len(seen) == 1:
                condition = op.operands[0]
                if condition not in program.constants and not shape_of(condition.type):
                    yield f"{program.module.place(op)}: this condition was always {str(*seen).lower()}"

    def why_inconclusive(self) -> tuple[str, ...]:
        if self.covered:
            cause = "no input made it store or return a value that can be compared"
        else:
            cause = "the first program ran to its end on no input"
        commonest = [f"most often: {reason}" for reason, _ in self.rejections.most_common(1)]
        return cause, *commonest, "give it the arguments that it needs"


def _given_value(parameter: Parameter, value: Any) -> Array:
    """An array as it is, or one number for every element. `numpy.load` gives bf16 and fp8 as raw elements."""
    if isinstance(value, np.ndarray) and value.dtype == np.dtype(f"V{parameter.dtype.itemsize}"):
        value = value.view(parameter.dtype)
    if parameter.kind == "scalar":
        return as_scalar(parameter, value)
    is_number = isinstance(value, int | float | np.generic | np.ndarray) and not np.ndim(value)
    if not is_number:
        array = np.ascontiguousarray(as_array(parameter, value))
        return array.ravel() if parameter.kind == "pointer" else array
    return np.full(parameter.shape or (1,), as_scalar(parameter, value))


def _pair(
    before: Program,
    after: Program,
    allowances: Mapping[Op, tolerance.Allowance],
    error: float,
    sized: set[int],
) -> Pair:
    old, new = ([(x.kind, x.dtype, x.shape) for x in program.parameters] for program in (before, after))
    if old != new:
        places = after.module.place(after.function), before.module.place(before.function)
        raise InputError(f"{places[0]}: the parameters are not those of {places[1]}")
    return Pair(before, after, allowances, 0.0 if allowances else error, frozenset(sized))


def _counterexample(proposer: Proposer, trial: Trial) -> Counterexample:
    """Scales and packed floats are shown as unsigned bytes."""
    arguments = {}
    for index, value in enumerate(trial.input.arguments):
        is_code = not is_float(value.dtype) and fills.is_styled(value.dtype, proposer.roles.uses[index])
        arguments[proposer.parameters[index].name] = unsigned(value) if is_code else value
    return Counterexample(arguments, trial.input.grid, trial.difference or "")


def _refuse_unshared(pair: Pair) -> None:
    """A difference means nothing if it may come from a stand-in that only one program has."""
    old, new = ({identity(op): why for op, why in x.opaque.items()} for x in (pair.before, pair.after))
    if unshared := sorted(old.keys() ^ new.keys()):
        raise InputError(f"{(old | new)[unshared[0]]}, and only one of the programs has it")


def _compare_function(name: str, pair: Pair, proposer: Proposer, effort: float) -> FunctionVerdict:
    search = _Search(pair, proposer, effort)
    bound = max([pair.relative_error, *(allowance.relative for allowance in pair.allowances.values())])
    if failing := next((trial for trial in search.trials() if trial.difference), None):
        _refuse_unshared(pair)
        smallest = shrink(pair, proposer, search.limits, failing)
        found = _counterexample(proposer, smallest)
        return FunctionVerdict(name, "different", search.inputs, search.values, bound, found)
    if not search.inputs:
        return FunctionVerdict(name, "inconclusive", 0, 0, bound, notes=search.why_inconclusive())
    return FunctionVerdict(
        name, "equal", search.inputs, search.values, bound, notes=tuple(search.unreached())
    )


def compare(
    before: Module,
    after: Module,
    *,
    max_error: float | None = None,
    assume_range: tuple[float, float] | None = None,
    arguments: Mapping[str, Any] | None = None,
    grid: Sequence[int] | None = None,
    function: str | None = None,
    seed: int = 0,
    effort: float = 1.0,
) -> Verdict:
    """Compare each public function of `before` with its namesake in `after`.

    `before` is the specification: an input on which it is undefined is skipped. `arguments` fixes parameters
    by name, and the rest are searched. `effort` scales the search's budgets.
    """
    if seed < 0 or not 0 < effort <= 1000:
        raise InputError("the seed must not be negative, and the effort must be above 0 and at most 1000")
    arguments = arguments or {}
    assume_range = assume_range and (float(assume_range[0]), float(assume_range[1]))
    names = [function] if function else entry_points(before)
    programs = {name: [load_program(x, name, allow_opaque=True) for x in (before, after)] for name in names}
    known = list(dict.fromkeys(x.name for program, _ in programs.values() for x in program.parameters))
    if unknown := [name for name in arguments if name not in known]:
        raise InputError(f"{before.source}: {unknown_name('parameter', unknown[0], known)}")
    verdicts = []
    with np.errstate(all="ignore"):
        for name, (old, new) in programs.items():
            chosen = {index: x for index, x in enumerate(old.parameters) if x.name in arguments}
            given = {index: _given_value(x, arguments[x.name]) for index, x in chosen.items()}
            sized = {index for index, x in chosen.items() if np.ndim(arguments[x.name])}
            allowances = tolerance.allowances(old.ops, new.ops, max_error, assume_range)
            pair = _pair(old, new, allowances, max_error or 0.0, sized)
            launch, rng = None if grid is None else full_grid(grid), np.random.default_rng(seed)
            proposer = Proposer(old.parameters, roles_in(old, new), given, launch, assume_range, rng)
            verdicts.append(_compare_function(name, pair, proposer, effort))
    return Verdict(tuple(verdicts))
