"""The static figures of stock's binary, from a process of its own.

Stock crashes on some of the kernels that we lower, and prints whole modules when a pass fails. Apart, it
does neither to the user's program, and it runs beside our own compile. Run as a script, this is that process.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path
from typing import Any

from egg_triton.backend.resource_usage import Demands, demands_of


def stock_demands(ttir: str, target: Any, options: Any) -> Future[Demands | None]:
    """None if stock does not compile the kernel, or gives a binary with the race."""
    executor = ThreadPoolExecutor(1)
    future = executor.submit(_ask, pickle.dumps((ttir, tuple(vars(target).values()), vars(options))))
    executor.shutdown(wait=False)
    return future


def _ask(request: bytes) -> Demands | None:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("EGG_TRITON_")}
    with tempfile.TemporaryDirectory() as folder:
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "TRITON_CACHE_DIR": folder, "TRITON_KERNEL_DUMP": "0"}
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, folder],
            input=request,
            capture_output=True,
            env=inherited | own | {"TMPDIR": folder, "TRITON_STORE_BINARY_ONLY": "0"},
            check=False,
        )
        if (reply := Path(folder, "reply.json")).exists():
            figures = json.loads(reply.read_text())
            return figures and Demands(*figures)
    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
    raise RuntimeError(f"stock's binary could not be measured: {cause}")


def _answer(folder: Path) -> None:
    ttir, target, options = pickle.load(sys.stdin.buffer)

    import resource

    import triton
    from triton.backends.compiler import GPUTarget

    from egg_triton.backend.hazards import hazards_of

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    (source := folder / "kernel.ttir").write_text(ttir, encoding="utf-8")
    # This stands if the compile raises, or ends the process.
    (reply := folder / "reply.json").write_text("null")
    kernel = triton.compile(str(source), GPUTarget(*target), options)
    reply.unlink()
    demands = (
        None if hazards_of(kernel) else astuple(demands_of(kernel.asm, kernel.name, kernel.metadata.shared))
    )
    reply.write_text(json.dumps(demands))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
