"""Time kernels of vLLM, FLA and FlagGems, unchanged, beside stock Triton. Needs torch and a GPU.

    benchmarks/real/fetch
    python benchmarks/real/suite.py [WORD ...] [--tune] [--json FILE]

Only launches whose name has one of the words are run. It prints a Markdown table.
"""

import argparse
import json
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import loader
import references
import torch
import triton
from launches import PROBLEMS

import egg_triton

ROUNDS = 5
OURS = partial(egg_triton.enable, strict=True, tuning="none")
SIDES = {
    "stock": nullcontext,
    "ours": OURS,
    "max_error": partial(OURS, max_error=1e-6),
    "fast_math": partial(OURS, fast_math=True),
}


def sides_of(name):
    """Looser numerics are tried where a kernel has what they change."""
    return ["stock", "ours", *["max_error"] * ("ieee" in name), *["fast_math"] * ("attention" in name)]


def prepared(name):
    torch.manual_seed(0)
    launch = PROBLEMS[name]()
    return launch, loader.kernel(launch.module, launch.function, list(launch.edits)), launch.bound().keywords


def precompile(job):
    name, side = job
    launch, kernel, keywords = prepared(name)
    with SIDES[side]():
        kernel.warmup(grid=launch.grid, **keywords)


def measure(name, record):
    """`record` is where tuning keeps its winners, or None for no tuning."""
    launch, kernel, keywords = prepared(name)
    exact = references.exact(name, launch.arguments)
    arguments = [keywords.get(each.name, each.default) for each in kernel.params]
    ways = {side: SIDES[side] for side in sides_of(name)}
    ways |= {"tuned": partial(egg_triton.enable, tune=True, tuning=record)} if record else {}
    row, runs = {"name": name}, {}
    for side, way in ways.items():
        launch.output.zero_()
        start = time.perf_counter()
        with way():
            binary = kernel[launch.grid](**keywords)
        row[side] = {
            "first_launch_s": time.perf_counter() - start,
            "error": ((launch.output - exact).norm() / exact.norm()).item(),
            "rules": getattr(binary.metadata, "egg_triton_rules", []),
            "options": [binary.metadata.num_warps, binary.metadata.num_stages],
        }
        runs[side] = partial(binary[(*launch.grid, 1, 1)[:3]], *arguments)
    times = {side: [] for side in runs}
    for turn in range(ROUNDS):
        for side in sorted(runs, reverse=turn % 2):
            times[side].append(references.bench(runs[side]))
    for side, found in times.items():
        row[side]["ms"] = statistics.median(found)
    row["limit"] = references.limit(name, launch)
    return row


def speed_up(row, side):
    return row["stock"]["ms"] / row[side]["ms"]


def line(row):
    tuned = f"{speed_up(row, 'tuned'):.2f}x" if "tuned" in row else ""
    cells = [
        f"`{row['name']}`", f"{row['stock']['ms']:.4f}", f"{row['ours']['ms']:.4f}",
        f"**{speed_up(row, 'ours'):.2f}x**", tuned, "{1:.4f} ({0})".format(*row["limit"]),
        f"{row['stock']['error']:.2e}, {row['ours']['error']:.2e}",
    ]  # fmt: skip
    return f"| {' | '.join(cells)} |"


def summary(rows):
    counted = [row for row in rows if not row["name"].startswith("control")]
    for side in ("ours", "tuned"):
        if ratios := [speed_up(row, side) for row in counted if side in row]:
            mean = statistics.geometric_mean(ratios)
            yield f"{side}: geometric mean of {len(ratios)} {mean:.3f}x, least {min(ratios):.3f}x"
    if seconds := [row["tuned"]["first_launch_s"] for row in rows if "tuned" in row]:
        yield f"tuning takes {statistics.median(seconds):.1f} s at the median, {max(seconds):.1f} s at most"
    for row in rows:
        for side in (side for side in ("max_error", "fast_math") if side in row):
            yield f"{row['name']} with {side}: {speed_up(row, side):.2f}x, error {row[side]['error']:.2e}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--tune", action="store_true", help="also time what enable(tune=True) picks")
    options = parser.parse_args()
    if not loader.ROOT.is_dir():
        parser.error(f"{loader.ROOT} is missing: run benchmarks/real/fetch, or set REAL_KERNELS")
    names = [name for name in PROBLEMS if not options.words or any(word in name for word in options.words)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(precompile, [(name, side) for name in names for side in sides_of(name)]))
    print("| launch | stock | ours | speed-up | with `tune` | limit | error: stock, ours |")
    print("|---|--:|--:|--:|--:|--:|---|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            rows.append(measure(name, Path(folder, "tuning.json") if options.tune else None))
            print(line(rows[-1]), flush=True)
            if options.json:
                report = {"gpu": torch.cuda.get_device_name(), "triton": triton.__version__, "rows": rows}
                options.json.write_text(json.dumps(report))
    print("", *summary(rows), sep="\n")


if __name__ == "__main__":
    main()
