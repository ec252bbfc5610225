"""Turn the plug-in on as Python starts, for `EGG_TRITON=1` and for `egg-triton exec`."""

import atexit
import json
import os
import sys
from functools import cache

from egg_triton.plugin.imports import AfterImport


@cache
def enable_later() -> None:
    """Not yet: we import NumPy, and a script may set up its environment first, or never use Triton."""
    options = json.loads(os.environ.get("EGG_TRITON_EXEC", "{}"))

    def enable(name: str) -> None:
        from egg_triton.launch.outcomes import report
        from egg_triton.plugin.activation import activation_for
        from egg_triton.plugin.switch import switched_on

        hook.remove()
        if options.pop("report", False):
            atexit.register(
                lambda: sys.stderr.writelines(f"egg-triton: {line}\n" for line in report().splitlines())
            )
        switched_on(activation_for(**options))

    hook = AfterImport(("triton", "torch"), enable)
    hook.install()
