"""Time kernels of vLLM, FLA and FlagGems, unchanged, beside stock Triton. Needs torch and a GPU.

    benchmarks/real/fetch
    python benchmarks/real/suite.py [WORD ...] [--tune] [--tiles] [--json FILE]

Only launches whose name has one of the words are run. It prints a Markdown table, and on standard error
what tuning tried.
"""

import argparse
import json
import multiprocessing
import re
import statistics
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import loader
import references
import torch
import triton
from launches import PROBLEMS
from tiles import TILES

import egg_triton

ROUNDS, CALLS = 5, 40
OURS = partial(egg_triton.enable, strict=True, tuning="none")
SIDES = {
    "stock": nullcontext,
    "ours": OURS,
    "max_error": partial(OURS, max_error=1e-6),
    "fast_math": partial(OURS, fast_math=True),
}


TILED = {"stock": nullcontext, "ours": partial(OURS, trial=False)}


def sides_of(name):
    """Looser numerics are tried where a kernel has what they change."""
    return ["stock", "ours", *["max_error"] * ("ieee" in name), *["fast_math"] * ("attention" in name)]


def prepared(name, tile=None):
    """At the suite's own tile, or at one of `TILES`."""
    torch.manual_seed(0)
    launch = PROBLEMS[name](**{"tile": tile[0]} if tile and tile[0] else {})
    launch.arguments |= {"num_warps": tile[1], "num_stages": tile[2]} if tile else {}
    return launch, loader.kernel(launch.module, launch.function, list(launch.edits)), launch.bound().keywords


def precompile(job):
    name, side, tile = job
    launch, kernel, keywords = prepared(name, tile)
    with (TILED if tile else SIDES)[side]():
        kernel.warmup(grid=launch.grid, **keywords)


def runner(binary, launch, kernel, keywords):
    arguments = [keywords.get(each.name, each.default) for each in kernel.params]
    return partial(binary[(*launch.grid, 1, 1)[:3]], *arguments)


def error_of(launch, exact):
    return ((launch.output - exact).norm() / exact.norm()).item()


def at_best_tile(name, side, most_error):
    """The fastest tile at which the side is right, and its launch."""
    timed = []
    for tile in [None, *TILES[name]]:
        launch, kernel, keywords = prepared(name, tile)
        with (TILED if tile else SIDES)[side](), suppress(triton.OutOfResources):
            run = runner(kernel[launch.grid](**keywords), launch, kernel, keywords)
            timed.append((references.bench(run), tile, launch, run))
    for _, tile, launch, run in sorted(timed, key=lambda each: each[0]):
        if error_of(launch, references.exact(name, launch.arguments)) <= most_error:
            return tile, run
    raise RuntimeError(f"{name} is wrong at every tile as {side}")


def added_to_a_launch(launch, way):
    """In microseconds on the CPU. A round is short, so that the GPU's queue never fills."""
    times = {nullcontext: [], way: []}
    for switch in [*times] * ROUNDS:
        with switch():
            # A switch changes classes, and Python takes up to some hundred calls to specialise for them anew.
            timeit.timeit(launch, number=4 * CALLS)
            times[switch] += [each / CALLS * 1e6 for each in timeit.repeat(launch, number=CALLS, repeat=3)]
        torch.cuda.synchronize()
    return min(times[way]) - min(times[nullcontext])


def measure(name, record, tries_tiles):
    """`record` is where tuning keeps its winners, or None for no tuning."""
    launch, kernel, keywords = prepared(name)
    exact = references.exact(name, launch.arguments)
    ways = {side: SIDES[side] for side in sides_of(name)}
    ways |= {"tuned": partial(egg_triton.enable, tune=True, tuning=record, verbose=True)} if record else {}
    row, runs = {"name": name}, {}
    for side, way in ways.items():
        launch.output.zero_()
        start = time.perf_counter()
        with way():
            binary = kernel[launch.grid](**keywords)
        row[side] = {
            "first_launch_s": time.perf_counter() - start,
            "error": error_of(launch, exact),
            "rules": getattr(binary.metadata, "egg_triton_rules", []),
            "recipe": getattr(binary.metadata, "egg_triton_recipe", ""),
            "options": [binary.metadata.num_warps, binary.metadata.num_stages],
        }
        runs[side] = runner(binary, launch, kernel, keywords)
    if row["ours"]["rules"]:
        # With other options the kernel is loaded and tried anew, from binaries that are compiled by now.
        with OURS(strict=False):
            torch.cuda.synchronize()
            start = time.perf_counter()
            kernel[launch.grid](**keywords)
            row["trial_s"] = time.perf_counter() - start
    for side in ("stock", "ours") if tries_tiles and name in TILES else ():
        tile, runs[f"best_{side}"] = at_best_tile(name, side, 1.1 * row["stock"]["error"])
        row[f"best_{side}"] = {"tile": tile}
    times = {side: [] for side in runs}
    for turn in range(ROUNDS):
        for side in sorted(runs, reverse=turn % 2):
            times[side].append(references.bench(runs[side]))
    for side, found in times.items():
        row[side]["ms"] = statistics.median(found)
    if record:
        row["tuned"]["added_us"] = added_to_a_launch(partial(kernel[launch.grid], **keywords), ways["tuned"])
    row["limit"] = references.limit(name, launch)
    return row


def speed_up(row, side):
    return row["stock"]["ms"] / row[side]["ms"]


def at_best_tiles(row):
    return row["best_stock"]["ms"] / row["best_ours"]["ms"]


def line(row):
    tuned = f"{speed_up(row, 'tuned'):.2f}x" if "tuned" in row else ""
    best = f"{at_best_tiles(row):.2f}x" if "best_ours" in row else ""
    cells = [
        f"`{row['name']}`", f"{row['stock']['ms']:.4f}", f"{row['ours']['ms']:.4f}",
        f"**{speed_up(row, 'ours'):.2f}x**", tuned, best, "{1:.4f} ({0})".format(*row["limit"]),
        f"{row['stock']['error']:.2e}, {row['ours']['error']:.2e}",
    ]  # fmt: skip
    return f"| {' | '.join(cells)} |"


def summary(rows):
    counted = [row for row in rows if not row["name"].startswith("control")]
    for side in ("ours", "tuned", "best_stock"):
        if ratios := [speed_up(row, side) for row in counted if side in row]:
            mean = statistics.geometric_mean(ratios)
            yield f"{side}: geometric mean of {len(ratios)} {mean:.3f}x, least {min(ratios):.3f}x"
    if ratios := [at_best_tiles(row) for row in counted if "best_ours" in row]:
        yield f"both at their best tiles: {statistics.geometric_mean(ratios):.3f}x, least {min(ratios):.2f}x"
    if tuned := [row for row in counted if "tuned" in row]:
        share = statistics.geometric_mean(row["limit"][1] / row["tuned"]["ms"] for row in tuned)
        worst = max(row["tuned"]["error"] / (row["stock"]["error"] or 1) for row in tuned)
        yield f"tuned: {share:.0%} of the limit's speed, and at most {worst:.2f} times stock's error"
    if ratios := [row["best_stock"]["ms"] / row["tuned"]["ms"] for row in tuned if "best_stock" in row]:
        yield f"tuned, against stock at its best tile: {statistics.geometric_mean(ratios):.3f}x"
    for name, own in ((row["name"], row["tuned"]) for row in tuned):
        steps = " ".join(dict.fromkeys(re.sub("^known.*", "known", each) for each in own["recipe"].split()))
        yield f"{name} is tuned with {steps or 'no recipe'}, which adds {own['added_us']:.1f} us to a launch"
    if seconds := [row["trial_s"] for row in rows if "trial_s" in row]:
        yield f"a trial takes {statistics.median(seconds):.3f} s at the median, {max(seconds):.3f} s at most"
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
    parser.add_argument("--tiles", action="store_true", help="also time each side at its own best tile")
    options = parser.parse_args()
    if not loader.ROOT.is_dir():
        parser.error(f"{loader.ROOT} is missing: run benchmarks/real/fetch, or set REAL_KERNELS")
    names = [name for name in PROBLEMS if not options.words or any(word in name for word in options.words)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = [(name, side, None) for name in names for side in sides_of(name)]
        others = [(name, tile) for name in names if options.tiles for tile in TILES.get(name, ())]
        list(
            pool.map(
                precompile, jobs + [(name, side, tile) for name, tile in others for side in ("ours", "stock")]
            )
        )
    print("| launch | stock | ours | speed-up | with `tune` | at best tiles | limit | error: stock, ours |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            record = Path(folder, "tuning.json") if options.tune else None
            rows.append(measure(name, record, options.tiles))
            print(line(rows[-1]), flush=True)
            if options.json:
                report = {"gpu": torch.cuda.get_device_name(), "triton": triton.__version__, "rows": rows}
                options.json.write_text(json.dumps(report))
    print("", *summary(rows), sep="\n")


if __name__ == "__main__":
    main()
