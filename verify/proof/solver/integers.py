"""Scalar terms in SMT-LIB as mathematical integers, which suits products and quotients of unknowns.

An op that has no such form becomes any number of its type. So a proof holds, but a model must be checked.
"""

from egg_triton.ir.ops.operands import width
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.terms import Term
from egg_triton.verify.proof.solver.script import Script, either

_SIGNS = {"addi": "+", "subi": "-", "muli": "*"}
_ORDERINGS = {"eq": "=", "ne": "distinct", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def _literal(n: int) -> str:
    return str(n) if n >= 0 else f"(- {-n})"


def _signed(bits: int, size: int) -> int:
    return bits - (bits >> size - 1 << size)


class Integers(Script):
    """Each value is its signed number, so that an i1 is 0 or -1."""

    def __init__(self) -> None:
        super().__init__()
        self.divisions: dict[tuple[str, str], tuple[str, str]] = {}

    def truth(self, term: Term) -> str:
        return f"(distinct {self.value(term)} 0)"

    def value(self, term: Term) -> str:
        return self.named(term, "signed", "Int", self._value)

    def _unsigned(self, term: Term) -> str:
        x = self.value(term)
        return f"(ite (< {x} 0) (+ {x} {1 << width(term.element)}) {x})"

    def _any(self, size: int, term: Term | None = None) -> str:
        x = self.declare("Int", term)
        self.require(self._fits(x, size))
        return x

    def _fits(self, x: str, size: int) -> str:
        return f"(<= (- {1 << size - 1}) {x} {(1 << size - 1) - 1})"

    def _within(self, exact: str, size: int) -> str:
        """Even poison must be a number of its type, since other terms assume so."""
        return f"(ite {self._fits(exact, size)} {exact} 0)"

    def _exact(self, checked: Term) -> str:
        x, y = map(self.value, checked.operands)
        return f"({_SIGNS[str(checked.fields[0]).removeprefix('arith.')]} {x} {y})"

    def _wrapped(self, exact: str, size: int) -> str:
        x, turns = self._any(size), self.declare("Int")
        self.require(f"(= {x} (+ {exact} (* {1 << size} {turns})))")
        self.require(f"(=> {self._fits(exact, size)} (= {turns} 0))")
        return x

    def _divided(self, x: str, y: str) -> tuple[str, str]:
        """The quotient, rounded toward zero, and the remainder."""
        if (x, y) in self.divisions:
            return self.divisions[x, y]
        quotient, rest = self.divisions[x, y] = self.declare("Int"), self.declare("Int")
        bounded = f"(< (abs {rest}) (abs {y})) (ite (>= {x} 0) (>= {rest} 0) (<= {rest} 0))"
        self.require(f"(or (= {y} 0) (and (= {x} (+ (* {quotient} {y}) {rest})) {bounded}))")
        self.require(f"(and (<= (abs {quotient}) (abs {x})) (<= (abs {rest}) (abs {x})))")
        return quotient, rest

    def _power(self, amount: Term) -> str:
        size, n = width(amount.element), self.value(amount)
        if amount.head == terms.CONSTANT:
            return str(1 << amount.bits % size)
        return "".join(f"(ite (= {n} {k}) {1 << k} " for k in range(1, size)) + "1" + ")" * (size - 1)

    def _value(self, term: Term) -> str:
        size, name = width(term.element), term.head.rpartition(".")[2]
        if term.head == terms.CONSTANT:
            return _literal(_signed(term.bits, size))
        if term.head == terms.IS_POISON:
            return f"(ite {self.poison(term.operands[0])} (- 1) 0)"
        if not term.operands or any(each.is_float for each in (term, *term.operands)):
            return self._any(size, term)
        first, last = term.operands[0], term.operands[-1]
        is_unsigned = name.endswith("ui") or (name == "cmpi" and str(term.fields[0])[0] == "u")
        x, y = map(self._unsigned if is_unsigned else self.value, (first, last))
        match name:
            case terms.CHECKED:
                return self._within(self._exact(term), size)
            case "addi" | "subi" | "muli":
                return self._wrapped(f"({_SIGNS[name]} {x} {y})", size)
            case "cmpi" | terms.SAME:
                return f"(ite ({_ORDERINGS[str((*term.fields, 'eq')[0])[-2:]]} {x} {y}) (- 1) 0)"
            case "select":
                return f"(ite {self.truth(first)} {self.value(term.operands[1])} {y})"
            case "maxsi" | "minsi" | "maxui" | "minui":
                return (
                    f"(ite ({'>' if 'max' in name else '<'} {x} {y}) {self.value(first)} {self.value(last)})"
                )
            case "divsi" | "remsi":
                return self._within(self._divided(x, y)[name == "remsi"], size)
            case "divui" | "remui":
                return self._wrapped(self._divided(x, y)[name == "remui"], size)
            case "floordivsi" | "ceildivsi" | "ceildivui":
                quotient, rest = self._divided(x, y)
                signs, step = ("distinct", "-") if name == "floordivsi" else ("=", "+")
                moves = f"(and (distinct {rest} 0) ({signs} (< {x} 0) (< {y} 0)))"
                return self._wrapped(f"({step} {quotient} (ite {moves} 1 0))", size)
            case "shli":
                return self._wrapped(f"(* {x} {self._power(last)})", size)
            case "shrsi" | "shrui":
                return self._wrapped(f"(div {x} {self._power(last)})", size)
            case "mulhiui":
                return self._wrapped(f"(div (* {x} {y}) {1 << size})", size)
            case "trunci" | "absi":
                return self._wrapped(f"(abs {x})" if name == "absi" else x, size)
            case "andi" | "ori" | "xori":
                return self._bitwise(
                    name, size, *sorted(term.operands, key=lambda x: x.head == terms.CONSTANT)
                )
        return x if name in ("extui", "extsi") else self._any(size)

    def _bitwise(self, name: str, size: int, first: Term, last: Term) -> str:
        x, y = self.value(first), self.value(last)
        if size == 1:
            return f"(ite ({name[:-1]} {self.truth(first)} {self.truth(last)}) (- 1) 0)"
        mask = _signed(last.bits, size) if last.head == terms.CONSTANT else None
        if mask is not None and mask >= 0 and not mask & mask + 1:
            both = f"(mod {x} {mask + 1})"
        elif mask is not None and mask < 0 and not ~mask & -mask:
            both = f"(- {x} (mod {x} {-mask}))"
        else:
            both = self._any(size)
            self.require(f"(= (< {both} 0) (and (< {x} 0) (< {y} 0)))")
            for one, other in ((x, y), (y, x)):
                self.require(f"(=> (or (>= {one} 0) (< {other} 0)) (<= {both} {one}))")
        return {"andi": both, "ori": f"(- (+ {x} {y}) {both})", "xori": f"(- (+ {x} {y}) (* 2 {both}))"}[name]

    def undefined(self, term: Term) -> str:
        head, size, last = term.head, width(term.element), term.operands[-1]
        if head in ("arith.fptosi", "arith.fptoui"):
            return self.declare("Bool")
        if head == terms.CHECKED:
            return f"(not {self._fits(self._exact(term), size)})"
        if head.startswith("arith.sh"):
            return f"(>= {self._unsigned(last)} {size})"
        if not head.endswith(("divsi", "divui", "remsi", "remui")):
            return "false"
        x, y = map(self.value, term.operands)
        overflows = f"(and (= {x} (- {1 << size - 1})) (= {y} (- 1)))"
        return either(f"(= {y} 0)", overflows if head.endswith("si") else "false")
