"""What the user calls a value or a term: its name in the input, its line, and the kernel line behind that."""

from collections.abc import Iterable

from egg_triton.frontends.parser.locations import kernel_line
from egg_triton.frontends.parser.names import written_names
from egg_triton.ir.nodes import Module, Op, Value
from egg_triton.ir.syntax import quote
from egg_triton.ir.terms import Literal
from egg_triton.ir.types import Type, element_of, shape_of
from egg_triton.rules.language.sexpr import as_written


class Names:
    """Make it before the module is rewritten."""

    def __init__(self, module: Module, text: str) -> None:
        self.module = module
        self.written = written_names(module, text)
        self.owner: dict[Value, Op] = {}
        self.names: dict[Value, str] = {}
        for op in module.root.walk():
            arguments = [argument for block in op.blocks() for argument in block.arguments]
            for stem, values in (("result", op.results), ("argument", arguments)):
                for index, value in enumerate(values):
                    self.names[value] = self.written.get(value) or f"%{stem}{index}@{op.line}"
                    self.owner[value] = op

    def origin(self, value: Value) -> str:
        """What gives a value, as `tt.load` or `an argument of scf.for`."""
        op = self.owner[value]
        return op.name if value in op.results else f"an argument of {op.name}"

    def kernel_line(self, op: Op) -> str:
        return kernel_line(self.module, op)


def spelled(field: Literal) -> str:
    """A field of a term, as a rule would write it."""
    if isinstance(field, tuple):
        return f"(vec-of {' '.join(map(str, field))})" if field else "(vec-empty)"
    return (
        quote(field).replace("\\22", '\\"').replace("\\5C", "\\\\") if isinstance(field, str) else str(field)
    )


def term_text(head: str, arguments: Iterable[str]) -> str:
    return f"({' '.join([as_written(head), *arguments])})"


def type_text(type_: Type | None) -> str:
    """Without its layout, as `64x32 f16`."""
    return f"{'x'.join(map(str, shape_of(type_)))} {element_of(type_)}".strip() if type_ else ""
