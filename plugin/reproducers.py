"""Save what it takes to repeat a failure of the plug-in."""

import hashlib
import os
import re
import shlex
import traceback
from typing import Any

from egg_triton.driver.version import __version__
from egg_triton.frontends.files import write_text
from egg_triton.ir.errors import InputError
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.record import home
from egg_triton.plugin.stages import Compilation


def describe_failure(
    kernel: str,
    stage: str,
    ttir: str,
    activation: Activation,
    compilation: Compilation,
    failure: BaseException,
) -> str:
    """Save a reproducer, and say what happened and where it is."""
    cause = f"{type(failure).__name__}: {str(failure).strip().partition('\n')[0][:200]}"
    saved = _save_reproducer(kernel, ttir, activation, compilation, failure)
    if "PassManager::run failed" in cause and "tt.warp_specialize" in ttir:
        saved = f"Triton's warp specialisation fails at random, so stock may fail too; {saved}"
    return f"egg-triton failed on {kernel} while making its {stage} ({cause}); {saved}"


def _save_reproducer(
    kernel: str, ttir: str, activation: Activation, compilation: Compilation, failure: BaseException
) -> str:
    """Write the TTIR, and a report that opens with a command. Returns where they are, for a message."""
    import triton

    options = _options(activation, compilation)
    digest = hashlib.sha256(repr((ttir, options)).encode()).hexdigest()[:12]
    folder = home() / "reproducers" / f"{re.sub(r'\W', '_', kernel, flags=re.ASCII)[:100]}-{digest}"
    report = [
        shlex.join(["egg-triton", "compare", str(folder / "kernel.ttir"), *options]),
        f"egg-triton {__version__}, Triton {triton.__version__}, {compilation.chip}",
        "".join(traceback.format_exception(failure)),
    ]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / "kernel.ttir", ttir)
        write_text(folder / "report.txt", "\n\n".join(report))
    except (OSError, InputError) as error:
        return f"no reproducer could be saved ({error})"
    return f"a reproducer is in {folder}"


def _options(activation: Activation, compilation: Compilation) -> list[str]:
    given: dict[str, Any] = {"target": compilation.chip} | activation.arguments
    words = []
    for name, value in given.items():
        flag = "--" + name.replace("rule_files", "rule_file").replace("packs", "pack").replace("_", "-")
        if isinstance(value, bool):
            words += [flag] * value
            continue
        if name == "assume_range" and not isinstance(value, str):
            value = ":".join(map(str, value))
        if name == "rules" and not isinstance(value, str):
            value = ",".join(value) or "none"
        for each in value if isinstance(value, list) else [value]:
            words += [flag, os.fspath(each) if isinstance(each, os.PathLike) else str(each)]
    defaults = vars(compilation.backend.parse_options({}))
    for name, value in vars(compilation.options).items():
        if value != defaults[name] and not isinstance(value, tuple):
            words += ["--option", f"{name}={value!r}"]
    return words
