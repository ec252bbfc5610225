"""Compile one kernel through egg-triton, run it, and judge its results."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

from triton import knobs

import egg_triton
from egg_triton import InputError
from egg_triton.backend.binaries import RECIPE
from egg_triton.backend.plans import Plan
from egg_triton.backend.stages import Compilation
from egg_triton.driver.cliffs.mends import GRID, borne_out, strongest
from egg_triton.driver.engine import Rewritten, rewrite
from egg_triton.driver.recipes.descriptors import describable
from egg_triton.driver.recipes.editing import edited, places_of
from egg_triton.driver.settings import find_target
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form, read_module
from egg_triton.ir.recipes import (
    ATTRIBUTE,
    MAXNREG,
    TMA,
    MisfitError,
    combined,
    known_in,
    read_recipe,
    write_recipe,
)
from egg_triton.plugin.activation import activation_for
from egg_triton.plugin.compiles import sight_of
from egg_triton.plugin.switch import using
from fuzz.judge import difference, expected
from fuzz.machines import MOST_COPIES, CannotRunError, source_of, stage_of
from fuzz.relaunches import relaunches

_STOCK_RUNS = 10
"""On a card, a kernel that stock gets right only by luck must not count against us."""


@dataclass
class Outcome:
    verdict: str
    """`right`, `unchanged`, `compiled`, `skipped`, or one of `FAULTS`."""
    detail: str = ""
    rules: list[str] = field(default_factory=list)


FAULTS = ("wrong", "hazard", "fails", "falls back", "crashes", "hangs")


def trial(kernel, machine):
    with source_of(kernel) as source:
        try:
            binary, metadata, hazards = _ours(kernel, source, machine, _fitting(kernel, source, machine))
        except _Unchanged:
            return Outcome("unchanged")
        except Exception as error:
            if "Insufficient registers" in str(error.__cause__ or error) and MAXNREG in str(kernel.steps):
                return Outcome("skipped", "one MMA needs more registers than its recipe allows")
            return _unless_stock_is_bad(kernel, source, machine, Outcome("fails", _said(error)), runs=0)
        rules = metadata["egg_triton_rules"]
        if reasons := [note for note in metadata["egg_triton_notes"] if note.startswith("left as stock")]:
            is_too_large = "on-chip memory" in reasons[0]
            return Outcome("unchanged" if is_too_large else "falls back", reasons[0])
        if hazards:
            return Outcome("hazard", hazards[0], rules)
        if not rules or not machine.runs:
            return Outcome("compiled" if rules else "unchanged", rules=rules)
        try:
            fault = _fault(kernel, binary, machine, machine.runs)
            recipe = read_recipe(metadata.get(RECIPE, ""))
            rules = [*rules, *["any recipe"] * bool(recipe)]
            for word, other in relaunches(kernel, known_in(recipe)) if recipe and not fault else ():
                rules = [*rules, f"other {word}"]
                if fault := _fault(other, binary, machine, 1):
                    kernel, fault = other, f"with other {word}, {other.scalars}: {fault}"
                    break
        except CannotRunError as error:
            return Outcome("skipped", str(error), rules)
        if not fault:
            return Outcome("right", rules=rules)
        runs = _STOCK_RUNS if machine.runs > 1 else 1
        return _unless_stock_is_bad(kernel, source, machine, Outcome("wrong", fault, rules), runs)


class _Unchanged(BaseException):
    """Ends a compile whose binary nothing would run."""


def _fitting(kernel, source, machine):
    """As many of its steps as fit. No launch with aliased arguments is given a recipe's binary."""
    if not kernel.steps or len(kernel.buffers) < len(kernel.pointers):
        return ()
    [function] = (module := read_module(stage_of(source, machine.chip, {}, "ttir")[0])).functions()
    names, chip, recipe = places_of(module, function, None), find_target(machine.chip)[0].hardware, ()
    steps = [step for text in kernel.steps for step in read_recipe(text)]
    for step in (step for step in steps if step.kind != TMA):
        with suppress(MisfitError):
            edited(function, longer := combined([*recipe, step]), names, chip)
            recipe = recipe if step.kind == MAXNREG and not machine.chip.startswith("sm") else longer
    if wanted := [step for step in steps if step.kind == TMA and step.subject in names]:
        served = describable(edited(function, recipe, names, chip), names)
        with suppress(MisfitError):
            edited(
                function,
                longer := combined([*recipe, *(x for x in wanted if x.subject in served)]),
                names,
                chip,
            )
            recipe = longer
    return recipe


def _ours(kernel, source, machine, recipe):
    try:
        return _compiled(kernel, source, machine, recipe)
    except InputError as error:
        # The rules may leave no rectangle.
        if "no aligned rectangle" not in str(error):
            raise
        return _compiled(kernel, source, machine, tuple(step for step in recipe if step.kind != TMA))


def _compiled(kernel, source, machine, recipe):
    def first_choice(plan, stock=Plan.first_choice.fget):
        return stock(plan).taking(*recipe * (not plan.key.endswith("-plainest")))

    def make_ttgir(compilation, *arguments, stock=Compilation.make_ttgir):
        ttgir = stock(compilation, *arguments)
        if machine.runs and not compilation.rules_used:
            raise _Unchanged
        return ttgir

    if kernel.route != "opt":
        activation = activation_for(strict=True, tuning="none", **kernel.settings)
        if kernel.route == "launch":
            activation = replace(
                activation, settings=_with_facts(kernel, source, machine, activation.settings)
            )
        # Tuning may take a form whose estimated gain is small, so those are fuzzed too.
        with (
            using(activation),
            mock.patch.object(Rewritten, "is_clear_gain", True),
            mock.patch.object(Compilation, "make_ttgir", make_ttgir),
            mock.patch.object(Plan, "first_choice", property(first_choice)),
            # The recipe is in no cache key.
            knobs.compilation.scope(),
        ):
            knobs.compilation.always_compile = bool(recipe)
            return machine.compile(source, kernel.options)
    # `opt` is not told the launch options, and its result must be right at all of them.
    result = egg_triton.optimize(
        stage_of(source, machine.chip, {}, "ttir")[0],
        machine.chip,
        recipe=write_recipe(recipe),
        **kernel.settings,
    )
    if machine.runs and not result.rules_used:
        raise _Unchanged
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "optimised.ttir")).write_text(result.text)
        binary, metadata, hazards = machine.compile(str(path), kernel.options)
    own = {"egg_triton_rules": result.rules_used, "egg_triton_notes": []}
    return binary, metadata | own | {RECIPE: write_recipe(recipe) * (ATTRIBUTE in result.text)}, hazards


def _with_facts(kernel, source, machine, settings):
    """Those that a launch would choose, were there room for one more binary."""
    sight, warps = sight_of(source), kernel.options["num_warps"]
    module = mlir.generic_form(stage_of(source, machine.chip, kernel.options, "ttir")[0], mlir.new_context())
    listing = settings.only(each for each in settings.named_sets if each.asks_for_cliffs)
    listing = replace(listing, target=find_target(machine.chip)[0], sight=sight, warps=warps, compiling=True)
    values = {name: buffer.shift or 0 for name, buffer in kernel.pointers.items()} | kernel.scalars
    values |= dict(zip(GRID, (kernel.programs - 1, MOST_COPIES - 1, 0), strict=True))
    best, _ = borne_out(rewrite(from_generic_form(module, "<ttir>"), listing).mends, values)
    return replace(settings, sight=replace(sight, facts=strongest(x for each in best for x in each.facts)))


def _fault(kernel, binary, machine, runs):
    wanted = expected(kernel)
    try:
        faults = (difference(kernel, machine.run(kernel, binary), wanted) for _ in range(runs))
        return next(filter(None, faults), "")
    except RuntimeError as error:
        if "CUDA" in str(error):
            # The process cannot use the card again.
            raise
        return _said(error)


def _unless_stock_is_bad(kernel, source, machine, outcome, runs):
    try:
        binary = machine.compile(source, kernel.options)[0]
    except Exception as error:
        return Outcome("skipped", f"stock does not compile it: {_said(error)[:60]}")
    try:
        is_wrong = runs and _fault(kernel, binary, machine, runs)
    except CannotRunError:
        return outcome
    return Outcome("skipped", "stock is wrong too", outcome.rules) if is_wrong else outcome


def _said(error):
    return (
        f"{type(error).__name__}: {str(error).strip().splitlines()[-1][:300] if str(error).strip() else ''}"
    )
