"""Triton's own parser and printer. Run as a script, this is the worker process that calls them.

The script imports nothing of egg-triton, so that it starts as fast as Triton does.
"""

import json
import os
import sys
import tempfile
from typing import Any

GENERIC_MARK = "egg_triton_generic"


def new_context() -> Any:
    from triton._C.libtriton import amd, ir, nvidia

    context = ir.context()
    for dialects in (ir, nvidia, amd):
        dialects.load_dialects(context)
    return context


def parse(text: str, context: Any) -> Any:
    """Parse and verify. On failure Triton writes its message to descriptor 2 and raises RuntimeError."""
    from triton._C.libtriton import ir

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context
    return module


def generic_form(text: str, context: Any) -> str:
    """A module that does not verify prints in generic form, and a bare attribute on it does not verify."""
    from triton._C.libtriton import ir

    module = parse(text, context)
    module.set_attr(GENERIC_MARK, ir.builder(context).get_unit_attr())
    return str(module.str())


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    context = new_context()
    for line in sys.stdin:
        form, text = json.loads(line)
        try:
            reply = generic_form(text, context) if form == "generic" else parse(text, context).str()
        except RuntimeError:
            # A failed parse can leave the heap corrupt, so this worker takes no more requests.
            os._exit(1)
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
