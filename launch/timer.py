"""Time rival launches on a GPU."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

ROUNDS = 5
_WARM_UP_MS, _ROUND_MS = 5, 25
_HEAD_START, _MOST_RUNS = 3, 25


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


def time_from_the_start(
    launches: Sequence[Callable[[], object]], rewind: Callable[[], object], tick: Callable[[], object]
) -> list[float]:
    """The same, for launches that must find their memory as `rewind` leaves it. `tick` follows each round."""
    from triton.runtime import driver

    cache = driver.active.get_empty_cache_for_benchmark()
    slowest = max(own[0] for own in time_runs(launches, 1, rewind, cache))
    runs, rounds = max(1, min(int(_ROUND_MS / max(slowest, 1e-3)), _MOST_RUNS)), []
    for _ in range(ROUNDS):
        rounds.append([median(own) for own in time_runs(launches, runs, rewind, cache)])
        tick()
    return [median(own) for own in zip(*rounds, strict=True)]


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
    for _ in range(_HEAD_START):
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
    torch.cuda.synchronize()
    return [[start.elapsed_time(end) for start, end in own] for own in events]
