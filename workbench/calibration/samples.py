"""Time the variants of each probe on this machine's GPU, beside what the cost model says that they use."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from statistics import median
from typing import Any

import triton

from egg_triton.backend.binaries import Binary, stored
from egg_triton.backend.builds import build
from egg_triton.backend.plans import Candidate, Plan, digest
from egg_triton.backend.programs import searched
from egg_triton.backend.stages import Compilation
from egg_triton.backend.workers import Failure, Workers, compiler
from egg_triton.driver.loops.verdicts import rivals
from egg_triton.driver.settings import resolve
from egg_triton.extract.cost.fitting import Sample
from egg_triton.extract.cost.machine import Usage, added
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.variants import variants
from egg_triton.frontends.kernel import kernel_ttir
from egg_triton.launch.check import Check, Standard
from egg_triton.launch.device import current
from egg_triton.launch.effects import effects_of
from egg_triton.launch.launches import Declined, Launch
from egg_triton.workbench.calibration.probes import Probe

_VARIANTS, _RUNS = 12, 7
_RANGE = (1e-4, 1e4)
_AGREEMENT = 5e-3
"""A variant further than this from the first one's result is miscompiled, and is left out."""


@dataclass(frozen=True)
class Built:
    candidate: Candidate
    binary: Binary
    usage: Usage


def sample(probes: list[Probe], target: str, advance: Callable[[], None]) -> list[Sample]:
    """Workers compile, and this process times. `advance` is called twice a probe."""
    gpu = triton.runtime.driver.active.get_current_target()
    plans, built = [plan_of(probe, target, gpu) for probe in probes], {}
    with Workers[int](compiler) as workers:
        for group, found in workers.each({at: partial(variants_of, plan) for at, plan in enumerate(plans)}):
            built[group] = [] if isinstance(found, Failure) else found
            advance()
    samples: list[Sample] = []
    for group, (probe, plan) in enumerate(zip(probes, plans, strict=True)):
        with suppress(Declined):
            samples += _time(group, probe, plan, built[group])
        advance()
    return samples


def plan_of(probe: Probe, target: str, gpu: Any) -> Plan:
    settings = resolve(target, max_error=probe.max_error, assume_range=_RANGE if probe.max_error else None)
    options = triton.compiler.make_backend(gpu).parse_options(
        {"num_warps": probe.tile[3], "num_stages": probe.tile[4]}
    )
    ttir = kernel_ttir(probe.source(), gpu, probe.kernel)
    return Plan(ttir, gpu, options, settings, digest(ttir, options.hash(), settings.fingerprint))


def variants_of(plan: Plan) -> list[Built]:
    """Distinct programs of one kernel: the costs' own, the plainest, and others that differ by a rule."""
    return list(islice(_variants(plan), _VARIANTS))


def _variants(plan: Plan) -> Iterator[Built]:
    first = searched(plan)
    # Estimates of different stages do not compare, so only one is varied.
    stages = [stage for stage, done in first.stages.items() if done.functions]
    stage = next((stage for stage in stages if first.stages[stage].changed), next(iter(stages), ""))
    seen: set[frozenset[str]] = set()
    for program in (((stage, each),) for each in _constraints(first, stage)) if stage else ():
        # A form that Triton cannot compile has no time to fit to.
        with suppress(RuntimeError):
            done, candidate = searched(plan, program), plan.first_choice.running(program)
            if stage in done.stages and (rules := frozenset(done.rules_used)) not in seen:
                seen.add(rules)
                usage = added(*(extraction.usage for _, extraction in done.stages[stage].functions))
                yield Built(candidate, build(plan, candidate, strict=True), usage)


def _constraints(first: Compilation, stage: str) -> Iterator[Constraints]:
    done, base, rules = first.stages[stage], first.constraints_at(stage), first.leading_rules(stage)
    model = done.functions[0][0].model
    yield base
    yield replace(base, avoided=frozenset(rules - model.reference))
    edits = [each for _, each in sorted(rivals(done.loops, base), key=lambda rival: rival[0])]
    forms = [each.constraints for each in variants(model, base, rules, _VARIANTS, broad=True)[1:]]
    yield from (each for pair in zip_longest(forms, edits) for each in pair if each is not None)


def _time(group: int, probe: Probe, plan: Plan, built: list[Built]) -> Iterator[Sample]:
    driver, source, check = triton.runtime.driver.active, probe.source(), None
    card = driver.utils.get_device_properties(device := driver.get_current_device())
    # The clock is in kHz, which is cycles a millisecond.
    cycles_per_ms = card["sm_clock_rate"] * card["multiprocessor_count"] / probe.programs
    arguments = dict(zip(source.fn.arg_names, probe.arguments(), strict=True))
    launch, effects = (
        Launch((probe.programs, 1, 1), driver.get_current_stream(device), arguments),
        effects_of(plan.ttir, source),
    )
    with current().bench(launch, effects) as bench:
        for each in built:
            try:
                (kernel := stored(plan, each.candidate, source, each.binary))._init_handles()
            except triton.OutOfResources:
                continue
            check = check or Check(bench, kernel, effects, Standard(tolerance=_AGREEMENT))
            if not check.fault(check.runs(kernel, 1)):
                ms, rules = median(bench.time([kernel], _RUNS)[0]), tuple(sorted(each.binary.rules))
                yield Sample(probe.problem, group, rules, each.usage, ms, ms * cycles_per_ms, probe.held_out)
