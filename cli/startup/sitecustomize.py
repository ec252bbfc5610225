"""Python runs this as it starts, in a script that `egg-triton exec` runs and in that script's children."""

import json
import os
import sys
from importlib import import_module, util


def _enable_later(options: str) -> None:
    """Not yet: we import NumPy, and a script may set up its environment first, or never use Triton."""
    from egg_triton.plugin.imports import AfterImport

    def enable(name: str) -> None:
        from egg_triton.launch.racing.tuner import activation_of
        from egg_triton.plugin.switch import Switch

        hook.remove()
        Switch(activation_of(**json.loads(options)))

    hook = AfterImport(("triton", "torch"), enable)
    hook.install()


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    # The script may start another environment's Python.
    if "EGG_TRITON_EXEC" in os.environ and util.find_spec("egg_triton"):
        _enable_later(os.environ["EGG_TRITON_EXEC"])
    # This file hides any other of its name.
    ours = sys.modules.pop("sitecustomize")
    try:
        if util.find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _start()
