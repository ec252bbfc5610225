"""Python runs this as it starts, in a script that `egg-triton exec` runs and in that script's children."""

import os
import sys
from importlib import import_module, util


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    # The script may start another environment's Python.
    if "EGG_TRITON_EXEC" in os.environ and util.find_spec("egg_triton"):
        import_module("egg_triton.plugin.startup").enable_later()
    # This file hides any other of its name.
    ours = sys.modules.pop("sitecustomize")
    try:
        if util.find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _start()
