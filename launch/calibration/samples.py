"""Time the variants of each probe on this machine's GPU, beside what the cost model says that they use."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from statistics import median
from typing import Any

import triton

from egg_triton.driver.loops.verdicts import rivals
from egg_triton.driver.settings import resolve
from egg_triton.extract.cost.fitting import Sample
from egg_triton.extract.cost.machine import Usage, added
from egg_triton.extract.solve.constraints import Constraints
from egg_triton.extract.variants import variants
from egg_triton.launch.calibration.probes import Probe
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.fallback import GraphsFound
from egg_triton.plugin.stages import Compilation
from egg_triton.plugin.switch import using

_VARIANTS, _RUNS = 12, 7
_RANGE = (1e-4, 1e4)
_AGREEMENT = 5e-3
"""A variant further than this from the first one's result is miscompiled, and is left out."""
_CACHE_BYTES = 1 << 27


@dataclass(frozen=True)
class Built:
    constraints: dict[str, Constraints]
    rules: tuple[str, ...]
    usage: Usage


def sample(probes: list[Probe], target: str, advance: Callable[[], None]) -> list[Sample]:
    """Workers compile into Triton's cache, and this process times. `advance` is called twice a probe."""
    gpu = triton.runtime.driver.active.get_current_target()
    built = []
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for found in pool.map(partial(_build, target, gpu), probes):
            built.append(found)
            advance()
    samples = []
    for group, (probe, found) in enumerate(zip(probes, built, strict=True)):
        samples += _time(group, probe, found, _activation(target, probe), gpu)
        advance()
    return samples


def _activation(target: str, probe: Probe) -> Activation:
    assumed = _RANGE if probe.max_error else None
    return Activation(resolve(target, max_error=probe.max_error, assume_range=assumed), strict=True)


def _build(target: str, gpu: Any, probe: Probe) -> list[Built]:
    activation = _activation(target, probe)
    found = []
    for built, _ in islice(programs(partial(probe.compile, gpu), activation), _VARIANTS):
        # A form that Triton cannot compile has no time to fit to.
        with suppress(Exception), using(replace(activation, constraints=built.constraints)):
            probe.compile(gpu)
            found.append(built)
    return found


def programs(compile_: Callable[[], object], activation: Activation) -> Iterator[tuple[Built, Compilation]]:
    """Distinct programs of one kernel: the costs' own, the plainest, and others that differ by a rule."""
    if not (first := _rewritten(compile_, activation, {})):
        return
    # Estimates of different stages do not compare, so only one is varied.
    searched = [stage for stage, done in first.stages.items() if done.functions]
    stage = next((stage for stage in searched if first.stages[stage].changed), next(iter(searched), ""))
    seen: set[tuple[str, ...]] = set()
    for constraints in ({stage: each} for each in _steerings(first, stage)) if stage else ():
        done = _rewritten(compile_, activation, constraints)
        if done and stage in done.stages and (rules := tuple(sorted(done.rules_used))) not in seen:
            seen.add(rules)
            yield Built(constraints, rules, added(*(e.usage for _, e in done.stages[stage].functions))), done


def _steerings(first: Compilation, stage: str) -> Iterator[Constraints]:
    done, base, rules = first.stages[stage], first.constraints_at(stage), first.leading_rules(stage)
    model = done.functions[0][0].model
    yield base
    yield replace(base, avoided=frozenset(rules - model.reference))
    edits = [each for _, each in sorted(rivals(done.loops, base), key=lambda rival: rival[0])]
    forms = [each.constraints for each in variants(model, base, rules, _VARIANTS, broad=True)[1:]]
    yield from (each for pair in zip_longest(forms, edits) for each in pair if each is not None)


def _rewritten(
    compile_: Callable[[], object], activation: Activation, constraints: dict[str, Constraints]
) -> Compilation | None:
    try:
        with suppress(RuntimeError), using(replace(activation, constraints=constraints, probing=True)):
            compile_()
    except GraphsFound as found:
        return found.compilation if found.compilation.stages else None
    return None


def milliseconds(launch: Callable[[], object]) -> float:
    """The median of a few runs, each with a cold L2 cache. There are too many variants for longer timing."""
    import torch

    cache = torch.empty(_CACHE_BYTES, dtype=torch.int8, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(_RUNS)]
    for start, end in events:
        cache.zero_()
        start.record()
        launch()
        end.record()
    torch.cuda.synchronize()
    return float(median(start.elapsed_time(end) for start, end in events))


def _time(group: int, probe: Probe, built: list[Built], activation: Activation, gpu: Any) -> list[Sample]:
    import torch

    device = triton.runtime.driver.active.utils.get_device_properties(torch.cuda.current_device())
    # The clock is in kHz, which is cycles a millisecond.
    cycles_per_ms = device["sm_clock_rate"] * device["multiprocessor_count"] / probe.programs
    arguments = probe.arguments()
    output, expected = arguments[len(probe.types) - 1], None
    samples: list[Sample] = []
    for each in built:
        try:
            with using(replace(activation, constraints=each.constraints)):
                launch = partial(probe.compile(gpu)[probe.programs, 1, 1], *arguments)
        except triton.OutOfResources:
            continue
        output.zero_()
        launch()
        ms = milliseconds(launch)
        expected = output.float().clone() if expected is None else expected
        if (output - expected).norm() <= _AGREEMENT * expected.norm():
            samples.append(
                Sample(probe.problem, group, each.rules, each.usage, ms, ms * cycles_per_ms, probe.held_out)
            )
    return samples
