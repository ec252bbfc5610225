"""Triton's own passes, as oracles."""

from triton._C.libtriton import ir, passes

from egg_triton.frontends import mlir


def stock(text, name, *options):
    """What one of Triton's own passes makes of a module."""
    module = mlir.parse(text, mlir.new_context())
    manager = ir.pass_manager(module.context)
    family = passes.ttgpuir if hasattr(passes.ttgpuir, f"add_{name}") else passes.ttir
    getattr(family, f"add_{name}")(manager, *options)
    manager.run(module, name)
    return module.str()
