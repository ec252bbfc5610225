"""What Triton's passes make of a kernel, with and without the rules."""

from dataclasses import replace
from typing import Any

from egg_triton.ir.errors import InputError
from egg_triton.launch.compare.builds import Build, noting_failure
from egg_triton.launch.comparing import subject_in
from egg_triton.plugin.activation import Activation
from egg_triton.plugin.switch import require_triton, using


def last_ttgirs(text: str, source: str, activation: Activation, options: dict[str, Any]) -> dict[str, str]:
    """The TTGIR that goes to LLVM, by side. Stock is left out if it does not compile the kernel."""
    require_triton()
    found = {}
    with subject_in(text, source, activation, options) as subject:
        for side, way in (("ours", replace(activation, strict=True)), ("stock", None)):
            with using(way), noting_failure(build := Build()):
                found[side] = subject.compile().asm["ttgir"]
            if build.failure and way:
                raise InputError(f"{source}: {subject.name} does not compile: {build.failure}")
    return found
