"""Time the suite under stock Triton and under egg-triton, each at its best tile. Needs torch and a GPU.

    python benchmarks/suite.py [WORD ...] [--json FILE] [--tune]

Only problems whose name has one of the words are run. `suite_report.py` makes a table and a plot.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path

import torch
import triton
from suite_problems import PROBLEMS

import egg_triton

ROUNDS = 7
RECORD = Path(tempfile.gettempdir(), f"egg-triton-suite-{os.getpid()}.json")
OURS = partial(egg_triton.enable, strict=True, tuning="none", trial=False)
"""With no trial, so that a binary of ours that is slower shows as such."""
SIDES = {
    "stock": nullcontext,
    "ours": OURS,
    "approximate": partial(OURS, max_error=1e-6, assume_range="1e-4:1e4"),
    "tuned": partial(OURS, tuning=RECORD),
}


def sides_of(name):
    """Those that try every tile. The tuned side takes ours."""
    return ["stock", "ours", *["approximate"] * ("tf32x3" in name)]


@lru_cache(maxsize=1)
def operands_of(name):
    torch.manual_seed(0)
    return PROBLEMS[name].make()


def call_of(name, tile):
    """The kernel's grid and its keyword arguments."""
    sizes = {key: size for key, size in zip(("BM", "BN", "BK"), tile, strict=False) if size}
    options = {"num_warps": tile[3], "num_stages": tile[4]}
    return operands_of(name).grid(*tile[:2]), PROBLEMS[name].constants | sizes | options


def compiled(name, side, tile):
    operands, (grid, keywords) = operands_of(name), call_of(name, tile)
    with SIDES[side]():
        return operands.kernel.warmup(*operands.arguments, grid=grid, **keywords)


def precompile(job):
    compiled(*job)


def milliseconds(launch, budget):
    return triton.testing.do_bench(launch, warmup=budget // 5, rep=budget, return_mode="median")


def timed(name, side, tile, budget):
    operands, (grid, keywords) = operands_of(name), call_of(name, tile)
    launch = partial(compiled(name, side, tile)[(*grid, 1, 1)[:3]], *operands.arguments)
    constants = [keywords[key] for key in operands.kernel.arg_names[len(operands.arguments) :]]
    return milliseconds(partial(launch, *constants), budget)


def launch_of(name, tile):
    operands, (grid, keywords) = operands_of(name), call_of(name, tile)
    return partial(operands.kernel[grid], *operands.arguments, **keywords)


def measure(name, tunes):
    operands, row = operands_of(name), {"name": name, "control": PROBLEMS[name].control}
    exact = operands.exact()
    sides = sides_of(name) + ["tuned"] * (tunes and not row["control"])
    for side in sides:
        screened = {}
        if side == "tuned":
            egg_triton.tune(launch_of(name, row["ours"]["tile"]), limit=4, tuning=RECORD)
        for tile in [row["ours"]["tile"]] if side == "tuned" else PROBLEMS[name].tiles:
            try:
                screened[tile] = timed(name, side, tile, 15)
            except triton.OutOfResources:
                continue
        tile = min(sorted(screened, key=screened.get)[:3], key=lambda tile: timed(name, side, tile, 40))
        operands.output.fill_(float("nan"))
        with SIDES[side]():
            kernel = launch_of(name, tile)()
        row[side] = {
            "tile": tile,
            "error": ((operands.output - exact).norm() / exact.norm()).item(),
            "rules": getattr(kernel.metadata, "egg_triton_rules", []),
            "tiles": [[*tile, ms] for tile, ms in screened.items()],
        }
    times = {side: [] for side in sides}
    for turn in range(ROUNDS):
        for side in sorted(times, reverse=turn % 2):
            times[side].append(timed(name, side, row[side]["tile"], 40))
    for side, found in times.items():
        row[side]["ms"] = statistics.median(found)
    row["cublas"] = milliseconds(operands.limit, 40) if operands.limit else None
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--tune", action="store_true", help="also time what `tune` picks at our best tile")
    options = parser.parse_args()
    names = [name for name in PROBLEMS if not options.words or any(word in name for word in options.words)]
    jobs = [(name, side, tile) for name in names for side in sides_of(name) for tile in PROBLEMS[name].tiles]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(precompile, jobs))
    rows = []
    for name in names:
        rows.append(row := measure(name, options.tune))
        for side in (side for side in SIDES if side in row):
            ms, error, tile = (row[side][key] for key in ("ms", "error", "tile"))
            print(
                f"{name:28} {side:12} {ms:7.4f} ms {row['stock']['ms'] / ms:5.2f}x  error {error:.2e}  {tile}"
            )
        if options.json:
            report = {"gpu": torch.cuda.get_device_name(), "triton": triton.__version__, "rows": rows}
            options.json.write_text(json.dumps(report))
    RECORD.unlink(missing_ok=True)
    ratios = [row["stock"]["ms"] / row["ours"]["ms"] for row in rows if not row["control"]]
    if ratios:
        print(f"geometric mean of {len(ratios)}: {statistics.geometric_mean(ratios):.3f}x")


if __name__ == "__main__":
    main()
