"""Run a user's script: in a Python of its own with the plug-in on, or in this process."""

import json
import os
import runpy
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

from egg_triton.frontends.kernel import failure_in
from egg_triton.ir.errors import InputError
from egg_triton.plugin.switching import activation_for, require_triton


def exec_script(script: str, arguments: Sequence[str], is_module: bool, **options: Any) -> NoReturn:
    """Become `python script arguments`, under `enable(**options)`. Its Python children are enabled too."""
    if not is_module:
        existing(script)
    require_triton()
    with warnings.catch_warnings(action="ignore"):
        # The script's own process gives the warnings.
        activation = activation_for(**options)
    # Its children may start in other folders.
    options["tuning"] = options.get("tuning") and str(activation.record or "none")
    options["rule_files"] = [os.path.abspath(path) for path in options.get("rule_files", ())]
    if options.get("target", "").lower().endswith(".toml"):
        options["target"] = os.path.abspath(options["target"])
    path = [str(Path(__file__).with_name("startup")), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "EGG_TRITON_EXEC": json.dumps(options)}
    os.execve(sys.executable, [sys.executable, "-m" if is_module else "--", script, *arguments], environment)


def run_script(script: str, arguments: Sequence[str]) -> None:
    """As `python script arguments` would, but with its output on standard error."""
    before = sys.argv, sys.path[:]
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            runpy.run_path(script, run_name="__main__")
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if not isinstance(error, SystemExit) or error.code:
            raise failure_in(script, script, "running", error) from None
    finally:
        sys.argv, sys.path[:] = before


def existing(script: str) -> str:
    if not os.path.exists(script):
        raise InputError(f"{script}: No such file or directory")
    return script
