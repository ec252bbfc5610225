"""Search, by rehearsals, for the few inputs that between them cover the most of two programs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from egg_triton.ir.nodes import Op, Value
from egg_triton.ir.types import shape_of
from egg_triton.verify.equivalence import flows
from egg_triton.verify.equivalence.inputs import ARGUMENT, GRID, PROGRAM, Knob, Proposer
from egg_triton.verify.equivalence.rehearsal import (
    COMPARISONS,
    WRITE_SCORE,
    Coverage,
    Feature,
    Rehearsal,
    Script,
    script_for,
)
from egg_triton.verify.equivalence.roles import ADDRESS, TRIPS
from egg_triton.verify.equivalence.trials import Input, Pair
from egg_triton.verify.interpreter.machine import OP_OVERHEAD, ExecutionError, Limits
from egg_triton.verify.interpreter.running import Program, run
from egg_triton.verify.interpreter.values import AbandonedError

_FRESH_AT_FIRST = 24
_AIMS = 4
_FAILURES = 4
_ROOM = 256
"""In tiles: more than two groups of them."""
# An input on which the two programs' masks differ is worth as much as one with so many new features.
_APART, _APART_WEIGHT = "apart", 16
_SLACK = 1
"""An input covers a feature if its score is this close to the best of those that have the feature."""


@dataclass(eq=False)
class Candidate:
    input: Input
    coverage: Coverage
    went_through: bool | None = None
    """Whether the first program got through a full run of it, once one was tried."""

    @property
    def is_apart(self) -> bool:
        """Whether the two programs' masks or numbers of trips differ on it."""
        return any(feature[1:2] == (_APART,) for feature in self.coverage.features)


def knobs_reaching(program: Program, proposer: Proposer) -> dict[Value, list[Knob]]:
    """For each value, the integers that it is computed from and that the search may move."""
    origins = [
        (program.parameters[index].value, (ARGUMENT, index))
        for index in proposer.steering
        if proposer.parameters[index].dtype.kind == "i"
    ]
    for op in program.ops if proposer.axes else ():
        if kind := {"tt.get_program_id": PROGRAM, "tt.get_num_programs": GRID}.get(op.name):
            origins.append((op.result, (kind, op.integer("axis"))))
    users, found = flows.reversed_graph(flows.sources(program, contents=True)), defaultdict(list)
    for origin, knob in origins:
        for value in flows.reachable(users, [origin]):
            found[value].append(knob)
    return found


@dataclass
class Steering:
    pair: Pair
    proposer: Proposer
    limits: Limits = field(default_factory=Limits)
    work: int = 0
    candidates: list[Candidate] = field(default_factory=list)
    best: dict[Feature, Candidate] = field(default_factory=dict)
    """For each feature, the input with the highest score that has it."""
    tops: dict[object, int] = field(default_factory=dict)
    """The highest score on each path."""
    failures: list[Input] = field(default_factory=list)
    suspects: list[Input] = field(default_factory=list)
    """The inputs on which only the second program's rehearsal fails."""
    cut_loops: set[Op] = field(default_factory=set)
    aims: Counter[tuple[Op, int]] = field(default_factory=Counter)
    """How often an integer was moved for the sake of each comparison's edges."""
    idle: int = 0
    """How many rehearsals in a row have improved nothing."""

    @cached_property
    def scripts(self) -> list[Script]:
        steering = self.proposer.steering
        return [
            script_for(program, [program.parameters[index].value for index in steering])
            for program in (self.pair.before, self.pair.after)
        ]

    @cached_property
    def knobs(self) -> dict[Op, list[Knob]]:
        found = {}
        for script in self.scripts:
            reaching = knobs_reaching(script.program, self.proposer)
            for op, positions in script.observed.items():
                found[op] = sorted({knob for i in positions for knob in reaching[op.operands[i]]})
        return found

    @cached_property
    def twins(self) -> dict[Op, Op]:
        """The accesses and loops of the second program that stand for the first's, if they can be paired."""
        old, new = (
            [op for op in (*script.observed, *script.costs) if op.name.startswith(("tt.", "scf."))]
            for script in self.scripts
        )
        return dict(zip(old, new, strict=True)) if [x.name for x in old] == [x.name for x in new] else {}

    def perform(self, script: Script, input_: Input, limits: Limits) -> Rehearsal | None:
        """None if the program fails on the input, or runs too long."""
        rehearsal = Rehearsal(script)
        try:
            run(
                script.program, self.pair.bound(input_), input_.grid,
                programs=input_.programs, director=rehearsal, limits=limits, trace=rehearsal.trace,
            )  # fmt: skip
        except (ExecutionError, AbandonedError):
            self.cut_loops |= rehearsal.trace.cut_loops
            return None
        finally:
            self.work += rehearsal.trace.work + OP_OVERHEAD * (20 + 4 * len(rehearsal.seen))
        return rehearsal

    def rehearse(self, input_: Input) -> Coverage | None:
        self.idle += 1
        if not (first := self.perform(self.scripts[0], input_, self.limits)):
            self.failures.append(input_)
            return None
        coverage = first.coverage()
        coverage.score -= 8 * bool(first.trace.broken_promise)
        top = self.tops.get(coverage.path, 0)
        if coverage.score > top - WRITE_SCORE or len(self.candidates) < _FRESH_AT_FIRST:
            self._add_second(input_, coverage, Limits(work=100 * first.trace.work + 10**6))
        for axis in self.proposer.axes:
            position = (input_.programs or ((0, 0, 0),))[0][axis]
            coverage.features.add((PROGRAM, axis, min(position, 2) + position.bit_length() // 6))
            coverage.features.add((GRID, axis, position + 1 == input_.grid[axis]))
            coverage.score += position > 0
        path = coverage.path
        coverage.features = {(*feature, path) for feature in (*coverage.features, ("runs",))}
        self._keep(Candidate(input_, coverage))
        return coverage

    def _keep(self, candidate: Candidate) -> None:
        coverage, path = candidate.coverage, candidate.coverage.path
        self.tops[path] = max(self.tops.get(path, coverage.score), coverage.score)
        self.candidates.append(candidate)
        for feature in coverage.features:
            holder = self.best.get(feature)
            if not holder or holder.coverage.score < coverage.score:
                self.best[feature], self.idle = candidate, 0
            elif (holder.coverage.score, -holder.coverage.cost) < (coverage.score, -coverage.cost):
                self.best[feature] = candidate

    def forget_if_doomed(self, family: object) -> bool:
        """A rehearsal cannot see a bad address, so a family that has one may crowd out all that run."""
        runs = Counter(x.went_through for x in self.candidates if x.input.family is family)
        if runs[False] < _FAILURES + runs[True]:
            return False
        kept = [x for x in self.candidates if x.input.family is not family]
        self.candidates, self.best, self.tops = [], {}, {}
        self.aims.clear()
        for candidate in kept:
            self._keep(candidate)
        return True

    def _add_second(self, input_: Input, coverage: Coverage, limits: Limits) -> None:
        """What the second program covers. An input on which the first does little is not worth that."""
        if second := self.perform(self.scripts[1], input_, limits):
            later = second.coverage()
            coverage.features |= later.features
            coverage.features.update(
                (op, _APART, copy)
                for op, twin in self.twins.items()
                if coverage.digests.get(op) != later.digests.get(twin)
                for copy in range(_APART_WEIGHT)
            )
            coverage.turns |= later.turns
            coverage.gaps |= later.gaps
            coverage.cost += later.cost
        else:
            coverage.features.update(("only the second program fails", copy) for copy in range(_APART_WEIGHT))
            self.suspects.append(input_)

    def explore(self, work: float, patience: float) -> None:
        """Rehearse until the work is spent, or until so many inputs in a row improve nothing."""
        proposer, end, self.idle = self.proposer, self.work + work, 0
        self.rehearse(proposer.fresh())
        has_choices = proposer.steering or proposer.axes or proposer.descriptors
        while has_choices and self.work < end and self.idle < patience:
            draw = proposer.rng.random()
            if len(self.candidates) < _FRESH_AT_FIRST * draw or draw < 0.25:
                self.rehearse(proposer.fresh())
                continue
            # A set's order differs from one process to the next, so a parent is not picked by its feature.
            holders = set(self.best.values())
            parents = [x for x in self.candidates if x in holders] or self.candidates
            parent = max((proposer.sizes.pick(*parents) for _ in range(3)), key=self._promise)
            if draw < 0.5 or not self._close_a_gap(parent):
                self.rehearse(proposer.redrawn(parent.input))

    def try_assumed_edges(self, input_: Input) -> None:
        """Rehearse zero and a negative number for each scalar that the second program assumes things of."""
        after, proposer = self.pair.after, self.proposer
        reaching = knobs_reaching(after, proposer)
        assumed = {
            knob for op in after.ops if op.name == "llvm.intr.assume" for knob in reaching[op.operands[0]]
        }
        for knob in sorted(assumed):
            if knob[0] == ARGUMENT and not (old := input_.arguments[knob[1]]).shape:
                for value in (0, -proposer.unit(knob)):
                    self.rehearse(proposer.moved(input_, knob, value - int(old)))

    def _promise(self, candidate: Candidate) -> int:
        """Good inputs on any path that stores make better parents than any that stores nothing."""
        score, top = candidate.coverage.score, self.tops[candidate.coverage.path]
        return score - top + min(top, WRITE_SCORE)

    def _close_a_gap(self, parent: Candidate) -> bool:
        """Move one integer until the two sides of some comparison meet, or nearly."""
        pick, gaps = self.proposer.sizes.pick, parent.coverage.gaps
        if not (ops := [op for op in gaps if self.knobs[op]]):
            return False
        # First come the edges that no input as good as this one has met yet.
        path, floor = parent.coverage.path, parent.coverage.score - _SLACK
        unmet = [
            (op, goal)
            for op in ops
            for goal in (0, -1, 1)[: 3 * (op.name in COMPARISONS)]
            if self.aims[op, goal] < _AIMS
            if not any(
                (holder := self.best.get((op, 0, side, path))) and holder.coverage.score >= floor
                for side in (goal, *{-1: ["below"], 1: ["above"]}.get(goal, ()))
            )
        ]
        if unmet and self.proposer.rng.random() < 0.8:
            op, goal = min(unmet, key=self.aims.__getitem__)
            self.aims[op, goal] += 1
        else:
            op, goal = pick(*ops), pick(0, 0, -1, 1)
        self._aim(parent, op, goal)
        return True

    def _aim(self, start: Candidate, op: Op, goal: int) -> Candidate:
        """Move one integer, by the secant method, until an op's gap is the goal; give the last input."""
        pick, gaps, reached = self.proposer.sizes.pick, start.coverage.gaps[op], start
        knob, lane = pick(*self.knobs[op]), pick(*range(len(gaps)))
        unit = self.proposer.unit(knob)
        goal *= pick(unit, unit, 1)
        gap = gaps[lane] - goal
        step = pick(1, -1) * (pick(1, 2, 8) if knob[0] == PROGRAM else max(abs(gap) // unit, 1) * unit)
        for _ in range(3 * bool(gap)):
            coverage = self.rehearse(self.proposer.moved(reached.input, knob, step))
            if not coverage or lane >= len(coverage.gaps.get(op, ())):
                break
            reached, new = self.candidates[-1], coverage.gaps[op][lane] - goal
            if new == gap or not (step := round(new * step / (gap - new) / unit) * unit):
                break
            gap = new
        return reached

    def pass_groups(self) -> None:
        """Where a program's id is divided, go past the divisor, and grow each size to keep the masks open."""
        proposer = self.proposer
        if not (best := max(self.candidates, key=lambda x: x.coverage.score, default=None)):
            return
        sizes = [
            i for i in proposer.steering if (uses := proposer.roles.uses[i]) - {ADDRESS} and TRIPS not in uses
        ]
        for op, gaps in best.coverage.gaps.items():
            ids = [knob for knob in self.knobs[op] if knob[0] == PROGRAM]
            if op.name != "arith.divsi" or shape_of(op.result.type) or not ids or gaps[2] >= 0:
                continue
            divisor = gaps[0] - gaps[1]
            further = proposer.moved(best.input, ids[0], divisor * proposer.sizes.pick(1, 2))
            self.rehearse(further)
            for index in (i for i in sizes if further.arguments[i].dtype.kind == "i"):
                self.rehearse(proposer.moved(further, (ARGUMENT, index), _ROOM * proposer.roles.widest))

    def turn_branches(self) -> None:
        """For a branch that has only gone one way, aim at all the comparisons of its condition together."""
        pick = self.proposer.sizes.pick
        makers = {x: op for script in self.scripts for op in script.program.ops for x in op.results}
        turns = {turn for candidate in self.candidates for turn in candidate.coverage.turns}
        for branch in (op for script in self.scripts for op in script.program.ops):
            ways = [way for way in (False, True) if (branch, way) in turns]
            if branch.name not in ("scf.if", "cf.cond_br") or len(ways) != 1:
                continue
            parts = [makers.get(branch.operands[0])]
            for op in parts:
                is_joined = op and op.name in ("arith.andi", "arith.ori") and len(parts) < 32
                parts += [makers.get(x) for x in op.operands] if op and is_joined else []
            starts = [x for x in self.candidates if (branch, ways[0]) in x.coverage.turns]
            for start in sorted(starts, key=lambda x: -x.coverage.score)[:_AIMS]:
                reached = start
                for op in parts:
                    if op and self.knobs.get(op) and op in reached.coverage.gaps:
                        reached = self._aim(reached, op, pick(-1, 0, 1) * bool(op.integer("predicate")))
                if (branch, not ways[0]) in reached.coverage.turns:
                    # What the branch holds is new, and has edges of its own.
                    for _ in range(2 * _AIMS):
                        self._close_a_gap(reached)
                    break

    def covering(self, rounds: int) -> Iterator[Candidate]:
        """The untried inputs that cover the most for their cost, until each feature has had so many."""
        bits = {feature: 1 << number for number, feature in enumerate(self.best)}
        floors = {feature: holder.coverage.score - _SLACK for feature, holder in self.best.items()}
        masks = {
            x: sum(bits[feature] for feature in x.coverage.features if x.coverage.score >= floors[feature])
            for x in self.candidates
        }
        least = min((x.coverage.score for x in masks), default=0)
        worth = {x: (1 + x.coverage.score - least) / x.coverage.cost**0.5 for x in masks}
        for _ in range(rounds):
            wanted = (1 << len(bits)) - 1
            while gains := {
                x: (mask & wanted).bit_count() * worth[x]
                for x, mask in masks.items()
                if mask & wanted and x.went_through is None
            }:
                yield (chosen := max(gains, key=gains.__getitem__))
                if chosen.went_through is not False:
                    wanted &= ~masks[chosen]
