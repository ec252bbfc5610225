"""Fit a target file to this machine's GPU."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from egg_triton.driver.settings import find_target
from egg_triton.extract.cost.fitting import NEAR, Sample, Score, fit, score
from egg_triton.extract.targets.target import write_target
from egg_triton.ir.errors import InputError
from egg_triton.launch.timer import has_gpu


@dataclass(frozen=True)
class Calibration:
    text: str
    """The target file."""
    report: str
    samples: list[Sample]

    def samples_json(self) -> str:
        return json.dumps([asdict(each) for each in self.samples])


def calibrate(start: str | None, progress: Callable[[int, int], None]) -> Calibration:
    """`start` is the target whose costs are refitted; `progress` is told the steps done, and their number."""
    if start is not None:
        find_target(start)
    if not has_gpu():
        raise InputError("calibrate times kernels, so it needs a GPU and torch")
    import torch
    import triton

    from egg_triton.workbench.calibration.probes import probes
    from egg_triton.workbench.calibration.samples import sample

    gpu = triton.runtime.driver.active.get_current_target()
    start = start or f"{gpu.backend}:{gpu.arch}"
    target, _ = find_target(start)
    kernels = probes()
    steps = iter(range(1, 2 * len(kernels) + 1))
    samples = sample(kernels, start, lambda: progress(next(steps), 2 * len(kernels)))
    held_out = [each for each in samples if each.held_out]
    fitted = fit([each for each in samples if not each.held_out], target.costs)
    costs = target.costs | fitted
    report = (
        f"Fitted on {torch.cuda.get_device_name()} with Triton {triton.__version__} "
        f"from {len(samples)} timings.\n"
        f"On kernels that it was not fitted on, {_in_words(score(held_out, costs))}.\n"
        f"Before the fit, {_in_words(score(held_out, target.costs))}."
    )
    sources = dict.fromkeys(costs, f"as in {target.name}") | dict.fromkeys(fitted, "fitted")
    result = replace(target, costs=costs, calibrated=True, aliases=())
    return Calibration(write_target(result, report, sources), report, samples)


def _in_words(result: Score) -> str:
    return (
        f"the pick was within {NEAR - 1:.0%} of the fastest in {result.fastest} of {result.groups}, "
        f"{result.mean_loss - 1:.1%} slower on average, {result.worst_loss - 1:.0%} at worst"
    )
