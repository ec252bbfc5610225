"""Compile every example kernel for every target, as stock and through egg-triton, and print static figures.

    python benchmarks/compile_matrix.py [--targets sm80,gfx942] [--kernels matmul_f16,...] [--force NAME]
    python benchmarks/compile_matrix.py --jobs 8 FILE.ttir...

With files, each is compiled strictly, with the launch options of its first line (see launch_options.py).
No GPU is needed. Exits with 1 if ours fails where stock compiles, or if a kernel that no rule changes has
other assembly than stock's.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import astuple
from multiprocessing import get_context
from pathlib import Path

import triton
from launch_options import launch_options
from triton.backends.compiler import GPUTarget

import egg_triton

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import blackwell_kernels
import kernels

TARGETS = {
    "sm80": GPUTarget("cuda", 80, 32),
    "sm90": GPUTarget("cuda", 90, 32),
    "sm100": GPUTarget("cuda", 100, 32),
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx950": GPUTarget("hip", "gfx950", 64),
}


def has_stock_assembly(source, target, options):
    """Both binaries are in Triton's cache by now."""
    stock = triton.compile(source, target, options).asm
    with egg_triton.enable(tuning="none"):
        ours = triton.compile(source, target, options).asm
    return all(stock.get(form) == ours.get(form) for form in ("ptx", "amdgcn"))


def cell(build):
    return " / ".join(map(str, astuple(build.figures))) if build.figures else "fails"


def compile_once(path, target, force):
    """As stock if `force` is None. Gives the rules used."""
    with nullcontext() if force is None else egg_triton.enable(strict=True, force=force, tuning="none"):
        try:
            kernel = triton.compile(str(path), TARGETS[target], launch_options(path))
        except Exception as error:
            # Triton's own errors do not all survive pickling.
            raise RuntimeError(" ".join(str(error).split())[:400]) from None
    return ", ".join(getattr(kernel.metadata, "egg_triton_rules", ())) or "none"


def apart(*arguments):
    """In a process of its own, as Triton aborts on some inputs."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(compile_once, *arguments).result()


def compile_strictly(job):
    """The rules used or what went wrong, and whether that is a fault of ours."""
    path, target, force = job
    try:
        return apart(path, target, force), False
    except RuntimeError as ours:
        try:
            apart(path, target, None)
        except RuntimeError:
            return "stock fails too", False
        return f"FAILS: {ours}", True


def compile_files(given):
    jobs = [(path, target, given.force) for target in given.targets.split(",") for path in given.files]
    print("| target | file | rules |\n|---|---|---|")
    faults = 0
    with ThreadPoolExecutor(given.jobs) as pool:
        for (path, target, _), (remark, is_fault) in zip(jobs, pool.map(compile_strictly, jobs), strict=True):
            faults += is_fault
            print(f"| {target} | {path.name} | {remark} |", flush=True)
    print(f"\nOf {len(jobs)} strict compiles, {faults} fail where stock does not.")
    sys.exit(1 if faults else 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--targets", default=",".join(TARGETS))
    parser.add_argument("--kernels")
    parser.add_argument("--blackwell", action="store_true", help="take examples/blackwell_kernels.py instead")
    parser.add_argument("--force", action="append", default=[])
    parser.add_argument("--num-warps", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=1, help="processes, for files")
    parser.add_argument("files", nargs="*", type=Path)
    given = parser.parse_args()
    if given.files:
        compile_files(given)
    examples = blackwell_kernels if given.blackwell else kernels
    options, faults = {"num_warps": given.num_warps}, []
    print(f"Triton {triton.__version__}. Registers / spills / shared / loop / matrix instructions.\n")
    print("| target | kernel | stock | ours | rules |\n|---|---|---|---|---|")
    for target in given.targets.split(","):
        for name in given.kernels.split(",") if given.kernels else examples.CASES:
            source = examples.source(name)
            [found] = egg_triton.compare(
                source, target=target, force=given.force, tuning="none", triton_options=options
            )
            stock, ours = found.stock, found.ours
            remark = "; ".join(filter(None, [", ".join(ours.rules), *ours.notes, ours.failure]))
            if ours.failure and not stock.failure:
                faults.append(f"{name} fails on {target}")
            elif ours.figures and stock.figures and not ours.rules:
                is_same = has_stock_assembly(source, TARGETS[target], options)
                remark += f"(none: {'same' if is_same else 'OTHER'} assembly)"
                faults += [] if is_same else [f"{name} has other assembly on {target}"]
            print(f"| {target} | {name} | {cell(stock)} | {cell(ours)} | {remark} |", flush=True)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
