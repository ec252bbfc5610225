"""Whether a rewrite makes any difference to the binary, or Triton and LLVM would have come to the same."""

import re
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from egg_triton.backend.binaries import code_of
from egg_triton.backend.workers import Failure, Workers, stock_compiler
from egg_triton.driver.settings import DEFAULT_TARGET, Settings
from egg_triton.extract.targets.target import builtin, module_target
from egg_triton.frontends.kernel import gpu_target
from egg_triton.frontends.parser.text import normalized

_LANDMARK = re.compile(
    r"\b(tt\.dot\w*|tt\.load|tt\.descriptor_load|scf\.for)\b.*?(?: : (.*?))?(?: loc\(.*)?$", re.M
)


def compiles_alike(before: str, after: str, settings: Settings) -> bool:
    """Whether stock Triton gives both modules the same machine code. False if it compiles either to none.

    Compiling takes seconds, so it is spared where the dots, loads or loops differ, as binaries then do too.
    """
    before = normalized(before)
    if "tt.func public" not in before or Counter(_LANDMARK.findall(before)) != Counter(
        _LANDMARK.findall(after)
    ):
        return False
    chips = re.findall(r'ttg\.target"? = "([^"]*)"', before)
    target = settings.target or (module_target(chips[0])[0] if chips else builtin(DEFAULT_TARGET))
    if not target.chip.startswith(("cuda:", "hip:")):
        return False
    options = {"num_warps": settings.warps, "num_stages": settings.stages}
    options |= {f"num_{key}": int(n) for key, n in re.findall(r'"ttg\.num-(warps|ctas)" = (\d+)', before)}
    jobs = {text: partial(_code, text, target.chip, target.lanes, options) for text in (before, after)}
    with Workers[str](stock_compiler) as workers:
        codes = [code for _, code in workers.each(jobs)]
    return len(set(codes)) == 1 and not isinstance(codes[0], Failure)


def _code(text: str, chip: str, lanes: int, options: dict[str, int]) -> str:
    """Named .ttir, TTGIR too goes through every pass."""
    import triton

    with tempfile.TemporaryDirectory(prefix="egg-triton-") as folder:
        (path := Path(folder, "kernel.ttir")).write_text(text, encoding="utf-8")
        return code_of(triton.compile(str(path), gpu_target(chip, lanes), options))
