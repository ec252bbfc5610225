"""Compare ways to run the rule sets on one module: every order, Triton's, saturation, and smaller budgets."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from string import ascii_uppercase

from egg_triton.driver.engine import rewrite
from egg_triton.driver.printouts import as_opt_prints
from egg_triton.driver.schedules import ALL, TRITON, Schedule, estimate, finish, read_schedule, stage_of
from egg_triton.driver.settings import Settings
from egg_triton.extract.targets.target import Target
from egg_triton.frontends.files import write_text
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import Module
from egg_triton.workbench.explore.identity import identity

_MOST_ORDERED = 6
"""Rule sets that change the program. Seven would have 5,040 orders."""


@dataclass(frozen=True)
class Run:
    kind: str
    """saturation, triton, order, schedule or budget."""
    options: tuple[str, ...]
    """What to give `opt` for this run's program."""
    program: str
    nodes: int
    """The size of its largest e-graph."""
    seconds: float
    rules_used: tuple[str, ...]


@dataclass(frozen=True)
class DistinctResult:
    text: str
    cost: float
    """The cost model's estimate; infinite if the target cannot run it."""


@dataclass(frozen=True)
class Exploration:
    target: Target | None
    """None for a module with no function."""
    runs: list[Run]
    programs: dict[str, DistinctResult]
    """By their letters. Runs that have the same letter gave the same program."""
    idle: list[str]
    """The rule sets that change nothing in any order, and so are left out of the orders."""
    notes: list[str]

    def write(self, folder: str) -> None:
        """Each program as `LETTER.mlir`."""
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}") from None
        for letter, program in self.programs.items():
            write_text(Path(folder, f"{letter}.mlir"), program.text)


@dataclass(frozen=True)
class _Reached:
    """A program, and what it took to reach it."""

    program: str
    nodes: int = 0
    iterations: int = 0
    seconds: float = 0.0
    rules_used: frozenset[str] = frozenset()


class _Pipelines:
    """Orders share their beginnings and often meet again, so each stage runs once on each program."""

    def __init__(self, module: Module) -> None:
        self.start = _Reached(identity(module))
        self.modules = {self.start.program: module}
        self.steps: dict[tuple[object, ...], _Reached] = {}

    def step(self, program: str, stage: Settings) -> _Reached:
        if (key := (program, stage.rule_sets, stage.constraints, stage.budget)) not in self.steps:
            module = self.modules[program].copy()
            began = time.perf_counter()
            done = rewrite(module, stage)
            seconds = time.perf_counter() - began
            graphs = [search.model.graph for search, _ in done.functions]
            result = identity(module) if done.changed else program
            self.modules.setdefault(result, module)
            self.steps[key] = _Reached(
                result,
                max((graph.size for graph in graphs), default=0),
                max((graph.iterations for graph in graphs), default=0),
                seconds,
                frozenset(done.rules_used),
            )
        return self.steps[key]

    def run(self, schedule: Schedule) -> _Reached:
        so_far = self.start
        for stage in schedule:
            step = self.step(so_far.program, stage)
            so_far = replace(
                step,
                nodes=max(so_far.nodes, step.nodes),
                seconds=so_far.seconds + step.seconds,
                rules_used=so_far.rules_used | step.rules_used,
            )
        return so_far

    def active(self, stages: dict[str, Settings]) -> list[str]:
        """The stages that change the program at some point of some order."""
        found: set[str] = set()
        level = {(self.start.program, frozenset(stages))}
        while level:
            moves = [(at, left, name) for at, left in level for name in left]
            changes = [(self.step(at, stages[name]).program, at, left, name) for at, left, name in moves]
            found.update(name for after, at, _, name in changes if after != at)
            if len(found) > _MOST_ORDERED:
                raise InputError(
                    f"{len(found)} rule sets change this module, which is too many orders; "
                    f"keep to {_MOST_ORDERED} with --rules and --rule-file"
                )
            level = {(after, left - {name}) for after, at, left, name in changes if after != at}
        return [name for name in stages if name in found]


def explore(text: str, source: str, settings: Settings, schedules: Iterable[str] = ()) -> Exploration:
    module = read_module(text, source)
    target = estimate(module, settings).target
    given = {each: read_schedule(each, settings, target) for each in (ALL, TRITON, *schedules)}
    pipelines = _Pipelines(module)
    # The first extraction loads the solver, which is no part of any run's time.
    notes = rewrite(module.copy(), given[ALL][0]).notes
    stages = {rule_set.name: stage_of(settings, rule_set.name) for rule_set in settings.named_sets}
    active = pipelines.active(stages)

    plans: list[tuple[str, tuple[str, ...], Schedule]] = [("saturation", (), given[ALL])]
    for name in list(given)[1:]:
        plans.append((TRITON if name == TRITON else "schedule", ("--schedule", name), given[name]))
    for order in permutations(active) if active else ():
        plans.append(("order", ("--schedule", ",".join(order)), [stages[name] for name in order]))
    for options, stage in _budgets(given[ALL][0], pipelines.run(given[ALL])) if active else ():
        plans.append(("budget", options, [stage]))

    letters: dict[str, str] = {}
    runs, programs = [], {}
    for kind, options, schedule in plans:
        reached = pipelines.run(schedule)
        rules = sorted(reached.rules_used)
        if reached.program not in letters:
            result = pipelines.modules[reached.program].copy()
            cost = estimate(result, settings).cost
            finish(result, settings)
            letter = letters[reached.program] = _letter(len(letters))
            printed = as_opt_prints(text, source, settings, result, target, rules)
            programs[letter] = DistinctResult(printed.text, cost)
            notes += [f"program {letter}: {note}" for note in printed.notes if note not in notes]
        runs.append(
            Run(kind, options, letters[reached.program], reached.nodes, reached.seconds, tuple(rules))
        )
    idle = [name for name in stages if name not in active]
    return Exploration(target, runs, programs, idle, notes)


def _budgets(stage: Settings, full: _Reached) -> Iterator[tuple[tuple[str, ...], Settings]]:
    """Iterations in powers of two, and nodes in parts of what saturation took."""
    for iterations in (1 << power for power in range(max(full.iterations - 1, 0).bit_length())):
        budget = replace(stage.budget, iterations=iterations)
        yield ("--max-iterations", str(iterations)), replace(stage, budget=budget)
    for nodes in (full.nodes // 2, full.nodes * 3 // 4):
        yield ("--max-nodes", str(nodes)), replace(stage, budget=replace(stage.budget, nodes=nodes))


def _letter(number: int) -> str:
    rounds, index = divmod(number, len(ascii_uppercase))
    return f"{ascii_uppercase[index]}{rounds or ''}"
