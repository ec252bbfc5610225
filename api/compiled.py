"""What Triton's passes make of a kernel, with and without the rules."""

from typing import Any

from egg_triton.api.compare import subject_in
from egg_triton.ir.errors import InputError
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.switch import require_triton


def last_ttgirs(text: str, source: str, activation: Activation, options: dict[str, Any]) -> dict[str, str]:
    """The TTGIR that goes to LLVM, by side. Stock is left out if it does not compile the kernel."""
    require_triton()
    with subject_in(text, source, activation, options) as subject:
        (build, ours), (_, stock) = subject.built(activation), subject.built(None)
    if not ours:
        raise InputError(f"{source}: {subject.name} does not compile: {build.failure}")
    return {side: kernel.asm["ttgir"] for side, kernel in (("ours", ours), ("stock", stock)) if kernel}
