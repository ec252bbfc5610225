"""The IR that tests read, and ways to run the product on it."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests/data/cases"
KERNEL_IR = ROOT / "tests/data/ir"
# Upstream's lit tests are not part of the project; tests that read them skip when they are absent.
LIT = ROOT.parent / "shared/lit"


def case(name):
    return (CASES / f"{name}.mlir").read_text()


def kernel_ir(name):
    return (KERNEL_IR / name).read_text()


def lit_modules(name):
    path = LIT / name
    return path.read_text().split("// -----") if path.exists() else []


def run_cli(*arguments, **options):
    command = [str(Path(sys.executable).with_name("egg-triton")), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
