"""Time candidates on a GPU, and tell a lead from noise."""

import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

NOISE = 1.02
"""Times that are closer than this ratio count as equal."""
_CHANCE = 0.04
_HEAD_START = 3


def has_gpu() -> bool:
    """Whether Triton can launch and time kernels here, for which it needs torch."""
    try:
        import torch
    except ImportError:
        return False
    return bool(torch.cuda.is_available())


def is_clearly_faster(own: Sequence[float], other: Sequence[float]) -> bool:
    """From times taken in pairs: by more than the noise, and in more pairs than chance explains."""
    wins = sum(a < b for a, b in zip(own, other, strict=True))
    chance = sum(math.comb(len(own), count) for count in range(wins, len(own) + 1)) / 2 ** len(own)
    return bool(median(own) * NOISE <= median(other) and chance <= _CHANCE)


def runs_within(ms: float, each_ms: float, fewest: int, most: int) -> int:
    return min(max(int(ms / max(each_ms, 1e-3)), fewest), most)


def time_runs(
    launches: Sequence[Callable[[], object]], runs: int, rewind: Callable[[], object], cache: Any
) -> list[list[float]]:
    """The milliseconds of each run of each, in turns. Before a run, `rewind` is called and L2 is cleared.

    `cache` is the buffer that Triton clears it with.
    """
    import torch
    from triton.runtime import driver

    def event() -> Any:
        return torch.cuda.Event(enable_timing=True)

    events = [[(event(), event()) for _ in range(runs)] for _ in launches]
    turns = list(zip(launches, events, strict=True))
    # With work queued ahead, the GPU never waits for Python between two events.
    for _ in range(_HEAD_START + runs * len(launches) // 2):
        driver.active.clear_cache(cache)
    for run in range(runs):
        for launch, own in turns:
            start, end = own[run]
            rewind()
            driver.active.clear_cache(cache)
            start.record()
            launch()
            end.record()
        turns.reverse()
    torch.cuda.current_stream().synchronize()
    return [[start.elapsed_time(end) for start, end in own] for own in events]
