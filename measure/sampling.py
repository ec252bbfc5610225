"""Time the variants of each probe on this machine's GPU, beside what the cost model says that they use."""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import triton

from egg_triton.driver.settings import Settings, resolve
from egg_triton.extract.cost.fitting import Sample
from egg_triton.extract.solve.checker import total_usage
from egg_triton.extract.variants import variants
from egg_triton.frontends import kernel
from egg_triton.frontends.parser import mlir
from egg_triton.measure.probes import Probe
from egg_triton.plugin.stages import Compilation

_VARIANTS = 12
_RANGE = (1e-4, 1e4)
_AGREEMENT = 1e-3
"""A variant further than this from the first one's result is miscompiled, and is left out."""


@dataclass(frozen=True)
class _Built:
    ttgir: str
    rules: tuple[str, ...]
    usage: dict[str, float]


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
        samples += _time(group, probe, found, gpu)
        advance()
    return samples


def _build(target: str, gpu: Any, probe: Probe) -> list[_Built]:
    settings = resolve(target, max_error=probe.max_error, assume_range=_RANGE if probe.max_error else None)
    ttir = kernel.kernel_ttir(probe.source(), gpu, probe.kernel)
    first, _ = _lowered(ttir, settings, gpu, probe, {})
    models = [(stage, found.model) for stage, done in first.stages.items() for found, _ in done.functions]
    if not models:
        return []
    (stage, model), built = models[0], []
    for variant in variants(model, settings.constraints, first.leading_rules(stage), _VARIANTS, broad=True):
        _, ttgir = _lowered(ttir, settings, gpu, probe, {stage: variant.constraints})
        with _compiled(ttgir, gpu, probe):
            built.append(_Built(ttgir, tuple(sorted(variant.rules)), total_usage(model, variant.choice)))
    return built


def _lowered(
    ttir: str, settings: Settings, gpu: Any, probe: Probe, constraints: Any
) -> tuple[Compilation, str]:
    backend = triton.compiler.compiler.make_backend(gpu)
    options = backend.parse_options({"num_warps": probe.tile[3]})
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, triton.backends.compiler.Language.TRITON)
    compilation = Compilation(settings, backend, options, constraints)
    module = mlir.parse(ttir, mlir.new_context())
    return compilation, compilation.make_ttgir(stages["ttgir"], module, {}).str()


@contextmanager
def _compiled(ttgir: str, gpu: Any, probe: Probe) -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        Path(folder, "probe.ttgir").write_text(ttgir, encoding="utf-8")
        yield triton.compile(str(Path(folder, "probe.ttgir")), gpu, {"num_warps": probe.tile[3]})


def _time(group: int, probe: Probe, built: list[_Built], gpu: Any) -> list[Sample]:
    import torch

    device = triton.runtime.driver.active.utils.get_device_properties(torch.cuda.current_device())
    # The clock is in kHz, which is cycles a millisecond.
    cycles_per_ms = device["sm_clock_rate"] * device["multiprocessor_count"] / probe.programs
    *inputs, output = probe.arguments()
    problem = repr(replace(probe, tile=(0, 0, 0, 0)))
    samples: list[Sample] = []
    expected = None
    for each in built:
        with _compiled(each.ttgir, gpu, probe) as compiled:
            try:
                launch = partial(compiled[probe.programs, 1, 1], *inputs, output.zero_())
            except triton.OutOfResources:
                continue
        ms = triton.testing.do_bench(launch, warmup=5, rep=25, return_mode="median")
        expected = output.float().clone() if expected is None else expected
        if (output - expected).norm() <= _AGREEMENT * expected.norm():
            samples.append(
                Sample(problem, group, each.rules, each.usage, ms, ms * cycles_per_ms, probe.held_out)
            )
    return samples
