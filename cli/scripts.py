"""Run a user's script in this process."""

import os
import runpy
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from egg_triton.frontends.kernel import failure_in
from egg_triton.ir.errors import InputError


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
