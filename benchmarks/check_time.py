"""Time `egg-triton check` on each kernel's IR, as a user runs it: start-up and optimising included.

    python benchmarks/check_time.py [FILE...]    # by default, all of tests/data/ir

Every rule set is forced, so that the two programs differ wherever a rule applies. The exit status is 1 if
a check does not pass.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from rich.console import Console
from rich.table import Table

KERNEL_IR = Path(__file__).parent.parent / "tests/data/ir"
FORCED = [f"--force={name}" for name in ("tf32x3", "scaled-dot", "accumulator-init", "shared-operand")]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(KERNEL_IR.iterdir()))
    table, seconds, failures = Table("file", "seconds", "verdict"), [], 0
    for path in parser.parse_args().files:
        command = [Path(sys.executable).with_name("egg-triton"), "check", path, *FORCED]
        start = time.perf_counter()
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds.append(time.perf_counter() - start)
        failures += finished.returncode != 0
        verdict = (finished.stdout or finished.stderr).partition("\n")[0]
        table.add_row(path.name, f"{seconds[-1]:.1f}", verdict.partition(": ")[2])
    table.caption = f"median {median(seconds):.1f} s, slowest {max(seconds):.1f} s"
    Console(width=130, markup=False).print(table)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
