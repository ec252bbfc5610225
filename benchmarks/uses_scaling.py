"""How the use analysis, and reading and writing IR, grow with the program.

    python benchmarks/uses_scaling.py [--reading]

Times are CPU seconds, the least of three runs; for reading and writing they include the parser's process.
The exit status is 1 if ten times the ops take more than fifteen times as long.
"""

import argparse
import sys
import time
from pathlib import Path

from long_programs import SHAPES

from egg_triton.frontends.parser import worker
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.rules.uses.edits import split_and_tag

SIZES = (200, 2_000, 20_000)
ALLOWED = 15


def cpu_seconds():
    """Of this process, and of the parser's while it runs."""
    children = Path("/proc/thread-self/children").read_text().split()
    schedules = [Path(f"/proc/{child}/schedstat").read_text() for child in children]
    return time.process_time() + sum(int(schedule.split()[0]) for schedule in schedules) / 1e9


def analysing(text):
    module = read_module(text)
    start = time.process_time()
    split_and_tag(module.functions())
    return time.process_time() - start


def reading(text):
    start = cpu_seconds()
    write_module(read_module(text))
    return cpu_seconds() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--reading", action="store_true", help="time reading and writing instead")
    measure = reading if parser.parse_args().reading else analysing
    worker.start()
    print(f"| shape | {' | '.join(f'{size:,} ops' for size in SIZES)} | worst step |\n|---|--:|--:|--:|--:|")
    worst = 0
    for shape in SHAPES:
        times = [min(measure(shape(size)) for _ in range(3)) for size in SIZES]
        step = max(times[1] / times[0], times[2] / times[1])
        cells = " | ".join(f"{seconds:.3f}" for seconds in times)
        print(f"| {shape.__name__.replace('_', ' ')} | {cells} | {step:.1f}x |", flush=True)
        worst = max(worst, step)
    sys.exit(1 if worst > ALLOWED else 0)


if __name__ == "__main__":
    main()
