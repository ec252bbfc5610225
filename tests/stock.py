"""Triton's own passes, as oracles."""

import pytest
import triton
from triton._C.libtriton import ir, passes

from egg_triton.frontends.parser import mlir

IS_REFERENCE = triton.__version__.startswith("3.6.")
needs_reference = pytest.mark.skipif(not IS_REFERENCE, reason="it is about Triton 3.6's own passes")


def stock(text, name, *options):
    """What one of Triton's own passes makes of a module."""
    if triton.__version__.startswith("3.5."):
        pytest.skip("Triton 3.5's passes take other arguments")
    module = mlir.parse(text, mlir.new_context())
    manager = ir.pass_manager(module.context)
    family = passes.ttgpuir if hasattr(passes.ttgpuir, f"add_{name}") else passes.ttir
    getattr(family, f"add_{name}")(manager, *options)
    manager.run(module, name)
    return module.str()
