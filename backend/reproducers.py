"""Save what it takes to repeat a failed compile, or a launch that gave other numbers than stock."""

import hashlib
import os
import re
import shlex
import traceback
from pathlib import Path
from typing import Any

from egg_triton.backend.plans import Plan
from egg_triton.driver.version import __version__
from egg_triton.frontends.files import write_text
from egg_triton.ir.errors import InputError


def home() -> Path:
    """Where the default record and the reproducers are kept."""
    return Path(os.environ.get("EGG_TRITON_HOME") or os.path.expanduser("~/.egg-triton")).absolute()


def describe_failure(plan: Plan, stage: str, failure: BaseException) -> str:
    """Save a reproducer, and say what happened and where it is."""
    cause = f"{type(failure).__name__}: {str(failure).strip().partition('\n')[0][:200]}"
    saved = save_reproducer(plan, ["compare"], "".join(traceback.format_exception(failure)))
    if "PassManager::run failed" in cause and "tt.warp_specialize" in plan.ttir:
        saved = f"Triton's warp specialisation fails at random, so stock may fail too; {saved}"
    return f"egg-triton failed on {_name(plan)} while making its {stage} ({cause}); {saved}"


def save_reproducer(plan: Plan, command: list[str], details: str, **texts: str) -> str:
    """Write the TTIR, `texts` by suffix, and a report that opens with a command. Says where they are."""
    import triton

    options = _options(plan, has_launch_options=command == ["compare"])
    digest = hashlib.sha256(repr((plan.ttir, options, texts)).encode()).hexdigest()[:12]
    folder = home() / "reproducers" / f"{re.sub(r'\W', '_', _name(plan), flags=re.ASCII)[:100]}-{digest}"
    report = [
        shlex.join(["egg-triton", *command, str(folder / "kernel.ttir"), *options]),
        f"egg-triton {__version__}, Triton {triton.__version__}, {plan.chip}",
        details,
    ]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for suffix, text in (texts | {"ttir": plan.ttir}).items():
            write_text(folder / f"kernel.{suffix}", text)
        write_text(folder / "report.txt", "\n\n".join(report))
    except (OSError, InputError) as error:
        return f"no reproducer could be saved ({error})"
    return f"a reproducer is in {folder}"


def _name(plan: Plan) -> str:
    return next(iter(re.findall(r'tt\.func public @"?([^("]+)', plan.ttir)), "kernel")


def _options(plan: Plan, *, has_launch_options: bool) -> list[str]:
    given: dict[str, Any] = {"target": plan.chip} | plan.arguments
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
    if not has_launch_options:
        return [
            *words,
            "--num-warps",
            str(plan.options.num_warps),
            "--num-stages",
            str(plan.options.num_stages),
        ]
    defaults = vars(plan.backend().parse_options({}))
    for name, value in vars(plan.options).items():
        if value != defaults[name] and not isinstance(value, tuple):
            words += ["--option", f"{name}={value!r}"]
    return words
