"""Tell whether two compiled kernels are the same to the GPU."""

import hashlib
from typing import Any

from egg_triton.backend import cubins


def code_of(kernel: Any) -> str:
    """A digest of its instructions and of how it is launched. Names and line numbers do not count."""
    # AMD's code objects are ELF files too.
    instructions = [[each.bits for each in function] for function in cubins.functions(kernel.kernel)]
    return hashlib.sha256(repr((instructions, tuple(kernel.packed_metadata))).encode()).hexdigest()
