"""Which ops only form addresses, and which compute data."""

from dataclasses import dataclass, field

from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.errors import InputError
from egg_triton.ir.nodes import FUNCTIONS
from egg_triton.rules.uses.analysis import META
from egg_triton.rules.uses.edits import Tagged, erase_meta, split_and_tag
from egg_triton.rules.uses.reasons import Reasons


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
    """The module, tagged and with its mixed ops split."""
    ops: tuple[OpUse, ...]
    """The ops of every function, in order, before any is erased."""
    _tagged: Tagged = field(repr=False, compare=False)
    _source: str = field(repr=False, compare=False)

    def why(self, line: int) -> str:
        """The chains of uses that gave the ops on a line of the input their types."""
        ops = [op for op in self._tagged.tags if op.line == line > 0 and op.name not in FUNCTIONS]
        if not ops:
            nearest = min((op.line for op in self.ops), key=lambda at: abs(at - line), default=0)
            advice = f"; the nearest is on line {nearest}" if nearest else ""
            raise InputError(f"{self._source}:{line}: no op of a function begins on this line{advice}")
        # A yield that the text leaves out has the line of its loop.
        ops = [op for op in ops if op.name != "scf.yield" or op.operands] or ops
        ops.sort(key=self._tagged.analysis.facts.numbers.__getitem__)
        reasons = Reasons(self._tagged)
        return "".join(f"{text}\n" for op in ops for text in reasons.of(op))


def analyze_uses(text: str, *, erase: bool = False, source: str = "<input>") -> Uses:
    """Tag each op as `MetaUse`, `DataUse`, `MixUse` or `Undefined`, and split the mixed ones.

    With `erase`, the MetaUse ops but for `tt.addptr` are removed, and their users read `ub.poison`. `source`
    names the text in messages. Raises `InputError` if the text is not IR or holds no function.
    """
    module = read_module(text, source)
    functions = module.functions()
    if not functions:
        raise InputError(f"{source}: there is no function here to analyse")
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
    return Uses(write_module(module), ops, tagged, source)
