"""What the encodings of terms in SMT-LIB share: names for terms, the spread of poison, and the solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Literal

from egg_triton.ir.ops.operands import width
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.terms import Model, Term


@cache
def has_solver() -> bool:
    return find_spec("z3") is not None


def either(*conditions: str) -> str:
    live = [each for each in dict.fromkeys(conditions) if each != "false"]
    return f"(or {' '.join(live)})" if len(live) > 1 else (*live, "false")[0]


class Script(ABC):
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[tuple[Term, str], str] = {}
        self.inputs: dict[str, Term] = {}

    @abstractmethod
    def truth(self, term: Term) -> str:
        """That an i1 is true."""

    @abstractmethod
    def undefined(self, term: Term) -> str:
        """When an op makes poison of operands that are not."""

    def finish(self) -> None:  # noqa: B027
        """Add what can be said only once all terms are known."""

    def require(self, condition: str) -> None:
        self.lines.append(f"(assert {condition})")

    def declare(self, sort: str, term: Term | None = None) -> str:
        name = f"x{len(self.lines)}"
        self.lines.append(f"(declare-const {name} {sort})")
        if term is not None and term.head == terms.INPUT:
            self.inputs[name] = term
        return name

    def named(self, term: Term, view: str, sort: str, encode: Callable[[Term], str]) -> str:
        if (term, view) not in self.names:
            text = encode(term)
            if text.startswith("("):
                self.lines.append(f"(define-fun t{len(self.lines)} () {sort} {text})")
                text = f"t{len(self.lines) - 1}"
            self.names[term, view] = text
        return self.names[term, view]

    def poison(self, term: Term) -> str:
        return self.named(term, "poison", "Bool", self._poison)

    def _poison(self, term: Term) -> str:
        if not term.operands or term.head == terms.IS_POISON:
            return "true" if term.head == terms.POISON else "false"
        given = [self.poison(each) for each in term.operands]
        if term.head == "arith.select" and either(*given[1:]) != "false":
            return either(given[0], f"(ite {self.truth(term.operands[0])} {given[1]} {given[2]})")
        if term.element == "i1" and term.head in ("arith.andi", "arith.ori") and either(*given) != "false":
            # A mask that is false stays false whatever it is and-ed with.
            deciding = "true" if term.head == "arith.ori" else "false"
            pairs = zip(term.operands, given, strict=True)
            decided = either(*(f"(and (not {poison}) (= {self.truth(x)} {deciding}))" for x, poison in pairs))
            return f"(and {either(*given)} (not {decided}))"
        return either(*given, self.undefined(term))

    def solve(self, effort: int) -> Model | Literal["impossible", "unknown"]:
        """`effort` is in the solver's own count of steps, so that a verdict does not depend on the load."""
        import z3  # type: ignore[import-untyped]

        self.finish()
        solver = z3.Solver(ctx=z3.Context())
        solver.set("rlimit", effort)
        solver.set("timeout", 20_000 + effort // 200)
        solver.from_string("\n".join(self.lines))
        if (answer := solver.check()) != z3.sat:
            return "impossible" if answer == z3.unsat else "unknown"
        found = solver.model()
        values = {each.name(): found[each] for each in found.decls()}
        return {
            term: values[name].as_long() % (1 << width(term.element)) if name in values else 0
            for name, term in self.inputs.items()
        }
