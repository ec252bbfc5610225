"""Which of a kernel's Python parameters each parameter of its TTIR comes from."""

from typing import Any

from egg_triton.ir.nodes import Value

type Leaves = tuple[tuple[str, str], ...]
"""The name and the type of each argument that is no constant. A tuple has a row for each element."""


def leaves_of(source: Any) -> Leaves:
    """`source` is the kernel's `ASTSource`."""

    def leaves(kind: Any, path: tuple[int, ...]) -> list[str]:
        if path in source.constants or kind == "constexpr":
            return []
        if not isinstance(kind, tuple):
            return [kind]
        return [leaf for at, each in enumerate(kind) for leaf in leaves(each, (*path, at))]

    return tuple(
        (name, leaf)
        for at, name in enumerate(source.fn.arg_names)
        for leaf in leaves(source.signature.get(name, "constexpr"), (at,))
    )


def names_of(parameters: list[Value], given: Leaves) -> dict[Value, str] | None:
    """By their places, since Triton renames a parameter that the kernel assigns to. None if they differ."""
    # A descriptor brings integers of its own along, as many as the chip and the Triton need.
    ranks = {at: leaf.count(",") + 1 for at, (_, leaf) in enumerate(given) if leaf.startswith("tensordesc")}
    times = 2 if any("!tt.tensordesc" in str(each.type) for each in parameters) else 4
    flags = (len(parameters) - len(given) - times * sum(ranks.values())) // max(len(ranks), 1)
    names, are_addresses = [], []
    for at, (name, leaf) in enumerate(given):
        more = times * ranks[at] + flags if at in ranks else 0
        names += [name] * (1 + more)
        are_addresses += [at in ranks or leaf.startswith("*"), *[False] * more]
    is_match = are_addresses == [is_address(each) for each in parameters]
    return dict(zip(parameters, names, strict=True)) if is_match else None


def is_address(value: Value) -> bool:
    return "!tt.ptr" in (text := str(value.type)) or "!tt.tensordesc" in text
