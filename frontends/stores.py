"""Which of a kernel's parameters it only stores to."""

import re
from collections import defaultdict

from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import from_generic_form
from egg_triton.ir.nodes import Op, Value

_STORES = ("tt.store", "tt.descriptor_store")
_FORMS_ADDRESSES = (
    "tt.addptr", "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.bitcast", "tt.reshape", "tt.trans",
    "tt.make_tensor_ptr", "tt.make_tensor_descriptor", "tt.advance",
)  # fmt: skip


def only_stored_to(ttir: str) -> set[str]:
    """Their names, for TTIR that Triton printed. A pointer that goes anywhere else counts as read."""
    module = from_generic_form(mlir.generic_form(ttir, mlir.new_context()), "<ttir>")
    kernel = next(op for op in module.functions() if op.string("sym_visibility") != "private")
    users: dict[Value, list[Op]] = defaultdict(list)
    for op in kernel.walk():
        for operand in op.operands:
            users[operand].append(op)
    names = set()
    for parameter in kernel.regions[0][0].arguments:
        addresses, uses = [parameter], set()
        for address in addresses:
            for op in users[address]:
                if op.name in _FORMS_ADDRESSES and op.operands[0] is address:
                    addresses.append(op.result)
                else:
                    uses.add(op.name in _STORES and op.operands[0] is address)
        location = re.sub(
            r"#\w+", lambda alias: module.location_aliases.get(alias[0], ""), parameter.location
        )
        if uses == {True} and (name := re.match(r'(?:loc\()*"(\w+)"', location)):
            names.add(name[1])
    return names
