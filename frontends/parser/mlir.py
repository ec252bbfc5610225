"""Triton's own parser and printer. Run as a script, this is the worker process that calls them.

The script imports nothing of egg-triton, and of Triton only its compiled library, so that it starts quickly.
"""

import json
import os
import resource
import signal
import sys
import tempfile
from functools import cache
from importlib import import_module, machinery, util
from typing import Any

GENERIC_MARK = "egg_triton_generic"
TEXT_FILE = "/dev/fd/"
"""How a location begins that Triton made from a position in the text."""
MAX_SECONDS = 120
MAX_MEMORY = 8 << 30

_LIBRARY = "triton._C.libtriton"


@cache
def _library() -> Any:
    if __name__ != "__main__" or not (package := util.find_spec("triton")):
        return import_module(_LIBRARY)
    folders = [os.path.join(folder, "_C") for folder in package.submodule_search_locations or ()]
    spec = machinery.PathFinder.find_spec(_LIBRARY, folders)
    if not spec or not spec.loader:
        return import_module(_LIBRARY)
    library = util.module_from_spec(spec)
    spec.loader.exec_module(library)
    return library


def new_context() -> Any:
    library = _library()
    context = library.ir.context()
    for dialects in (library.ir, library.nvidia, library.amd):
        dialects.load_dialects(context)
    return context


def parse(text: str, context: Any) -> Any:
    """Parse and verify. On failure Triton writes its message to descriptor 2 and raises RuntimeError."""
    # The file has no name, so nothing is left behind if the parser aborts.
    with tempfile.TemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        module = _library().ir.parse_mlir_module(f"{TEXT_FILE}{file.fileno()}", context)
    module.context = context
    return module


def generic_form(text: str, context: Any) -> str:
    """A module that does not verify prints in generic form, and a bare attribute on it does not verify."""
    module = parse(text, context)
    module.set_attr(GENERIC_MARK, _library().ir.builder(context).get_unit_attr())
    return str(module.str())


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or soft > MAX_MEMORY:
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, hard))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    context = new_context()
    for line in sys.stdin:
        form, text = json.loads(line)
        signal.alarm(MAX_SECONDS)
        try:
            reply = generic_form(text, context) if form == "generic" else parse(text, context).str()
        except RuntimeError:
            # A failed parse can leave the heap corrupt, so this worker takes no more requests.
            os._exit(1)
        signal.alarm(0)
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
