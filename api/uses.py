"""Which ops only form addresses, and which compute data."""

from dataclasses import dataclass, field
from itertools import groupby

from egg_triton.frontends.parser.names import write_with_names
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.errors import InputError, unknown_name
from egg_triton.ir.nodes import FUNCTIONS
from egg_triton.rules.uses.analysis import META
from egg_triton.rules.uses.edits import Tagged, erase_meta, split_and_tag
from egg_triton.rules.uses.reasons import Reasons
from egg_triton.workbench.naming import Names


@dataclass(frozen=True)
class OpUse:
    """One op of the split module."""

    function: str
    line: int
    """Its line in the input. A clone has its original's."""
    name: str
    use: str
    """`MetaUse`, `DataUse`, `MixUse` or `Undefined`."""
    tagged: bool
    """Whether the text shows the use. It does not for a scalar that only forms addresses."""
    clone: bool


@dataclass(frozen=True)
class Uses:
    """What `analyze_uses` found."""

    text: str
    """The module, tagged and with its mixed ops split. Its values keep their names."""
    ops: tuple[OpUse, ...]
    """The ops of every function, in order, before any is erased."""
    _tagged: Tagged = field(repr=False, compare=False)
    _names: Names = field(repr=False, compare=False)

    def why(self, line: int | str) -> str:
        """The chains of uses that gave an op its type. Give its line in the input, or a value's name."""
        if isinstance(line, str):
            return self.why(int(line)) if line.isdecimal() and len(line) < 12 else self._why_named(line)
        ops = [op for op in self._tagged.tags if op.line == line > 0 and op.name not in FUNCTIONS]
        if not ops:
            nearest = min((op.line for op in self.ops), key=lambda at: abs(at - line), default=0)
            advice = f"; the nearest is on line {nearest}" if nearest else ""
            raise InputError(
                f"{self._names.module.source}:{line}: no op of a function begins on this line{advice}"
            )
        # A yield that the text leaves out has the line of its loop.
        ops = [op for op in ops if op.name != "scf.yield" or op.operands] or ops
        ops.sort(key=self._tagged.analysis.facts.numbers.__getitem__)
        reasons = Reasons(self._tagged)
        return "".join(f"{text}\n" for op in ops for text in reasons.of(op))

    def _why_named(self, name: str) -> str:
        """Every value of that name, in any function or region. `%a` also stands for `%a#0` and `%a#1`."""
        names, wanted = self._names, f"%{name.removeprefix('%')}"
        values = [value for value, own in names.written.items() if wanted in (own, own.partition("#")[0])]
        if not values:
            known = list(dict.fromkeys(names.written.values()))
            raise InputError(f"{names.module.source}: {unknown_name('value', wanted, known)}")
        reasons, lines = Reasons(self._tagged), []
        for op, own in groupby(values, names.owner.__getitem__):
            arguments = [(value, value not in op.results) for value in own]
            if not all(is_argument for _, is_argument in arguments):
                copies = [copy for copy, original in self._tagged.clones.items() if original is op]
                lines += [
                    text for each in (*copies, op) if each in self._tagged.tags for text in reasons.of(each)
                ]
            for value in (value for value, is_argument in arguments if is_argument):
                lines += reasons.of_argument(value, f"line {op.line}: {wanted} is {names.origin(value)}")
        return "".join(f"{text}\n" for text in lines)


def analyze_uses(text: str, *, erase: bool = False, source: str = "<input>") -> Uses:
    """Tag each op as `MetaUse`, `DataUse`, `MixUse` or `Undefined`, and split the mixed ones.

    With `erase`, the MetaUse ops but for `tt.addptr` are removed, and their users read `ub.poison`. `source`
    names the text in messages. Raises `InputError` if the text is not IR or holds no function.
    """
    module = read_module(text, source)
    functions = module.functions()
    if not functions:
        raise InputError(f"{source}: there is no function here to analyse")
    names = Names(module, text)
    tagged = split_and_tag(functions)
    ops = tuple(
        OpUse(name, op.line, op.name, tagged.tags[op] or META, bool(tagged.tags[op]), op in tagged.clones)
        for function in functions
        for name in [function.string("sym_name")]
        for op in function.walk()
        if op is not function
    )
    if erase:
        for function in functions:
            erase_meta(function)
    return Uses(write_with_names(module, names.written), ops, tagged, names)
