"""Time rival launches on a GPU."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

ROUNDS = 5
_WARM_UP_MS, _ROUND_MS = 5, 25
_HEAD_START = 3


def has_gpu() -> bool:
    """Whether Triton can launch and time kernels here, for which it needs torch."""
    try:
        import torch
    except ImportError:
        return False
    return bool(torch.cuda.is_available())


def time_in_turn(
    launches: Sequence[Callable[[], object]], tick: Callable[[], object] = object
) -> list[float]:
    """The median milliseconds of each. They take turns for `ROUNDS` rounds, as a GPU's clock drifts.

    `tick` is called after each turn.
    """
    from triton.runtime import driver

    bench = driver.active.get_benchmarker()
    times: list[list[float]] = [[] for _ in launches]
    turns = list(zip(launches, times, strict=True))
    for _ in range(ROUNDS):
        for launch, own in turns:
            own.append(bench(launch, warmup=_WARM_UP_MS, rep=_ROUND_MS, return_mode="median"))
            tick()
        turns.reverse()
    return [float(median(own)) for own in times]


def time_runs(
    launches: Sequence[Callable[[], object]], runs: int, prepare: Callable[[], object]
) -> list[list[float]]:
    """The milliseconds of each run of each. They take turns, and `prepare` comes untimed before every run."""
    import torch

    def event() -> Any:
        return torch.cuda.Event(enable_timing=True)

    events = [[(event(), event()) for _ in range(runs)] for _ in launches]
    turns = list(zip(launches, events, strict=True))
    # With work queued ahead, the GPU never waits for Python between two events.
    for _ in range(_HEAD_START):
        prepare()
    for run in range(runs):
        for launch, own in turns:
            start, end = own[run]
            prepare()
            start.record()
            launch()
            end.record()
        turns.reverse()
    torch.cuda.synchronize()
    return [[start.elapsed_time(end) for start, end in own] for own in events]
