"""Scalar terms in SMT-LIB, as bit vectors and IEEE floats. Tests hold each op to the interpreter's."""

import math
from collections import defaultdict
from itertools import combinations

from egg_triton.ir.ops import PURE_OPS
from egg_triton.ir.ops.operands import WIDE_FLOATS, width
from egg_triton.verify.proof.logic import terms
from egg_triton.verify.proof.logic.terms import Term
from egg_triton.verify.proof.solver.script import Script, either

_FORMATS = {
    "f16": (5, 11), "bf16": (8, 8), "f32": (8, 24), "f64": (11, 53),
    "f8E5M2": (5, 3), "f8E5M2FNUZ": (5, 3), "f8E4M3FN": (4, 4), "f8E4M3FNUZ": (4, 4),
}  # fmt: skip
"""The bits of the exponent, and of the significand with its hidden one."""
_LARGEST_FP8 = {"f8E5M2": 57344, "f8E5M2FNUZ": 57344, "f8E4M3FN": 448, "f8E4M3FNUZ": 240}
_LEAST_NAN = {"f8E5M2": "#x7d", "f8E4M3FN": "#x7f"}
_NAMED = {term: op.meaning.smt for term, op in PURE_OPS.items() if op.meaning and op.meaning.smt}
_BINARY = {term.removeprefix("arith."): smt for term, smt in _NAMED.items() if smt.startswith("bv")}
_ARITHMETIC = {term: smt for term, smt in _NAMED.items() if smt.startswith("fp.")}
_EXTREMES = {"maxsi": "bvsgt", "minsi": "bvslt", "maxui": "bvugt", "minui": "bvult"}
_ORDERINGS = {"eq": "fp.eq", "gt": "fp.gt", "ge": "fp.geq", "lt": "fp.lt", "le": "fp.leq"}
_CONVERSIONS = ("tt.fp_to_fp", terms.CONVERTED)
_COSTLY = ("mulf", "divf", "fma", "sqrt", "muli", "divsi", "divui", "remsi", "remui", "mulhiui")
_SAME_BITS = ("tt.bitcast", "arith.bitcast")


def _literal(n: int, bits: int) -> str:
    return f"(_ bv{n % (1 << bits)} {bits})"


def _to_fp(element: str) -> str:
    return "(_ to_fp {} {})".format(*_FORMATS[element])


def _float(value: float, element: str = "f64") -> str:
    return f"((_ to_fp 11 53) {_literal(terms.number(value).bits, 64)})" if element == "f64" else (
        f"({_to_fp(element)} RNE {_float(value)})"
    )  # fmt: skip


def _top_bit(x: str, bits: int) -> str:
    return f"((_ extract {bits - 1} {bits - 1}) {x})"


class BitVectors(Script):
    """An fp8 value is held as the f64 that it equals. A NaN that an op makes may have any bits."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: dict[tuple[object, ...], list[Term]] = defaultdict(list)
        self.unknown: set[str] = set()
        """The functions of which the solver is told only that they are functions."""

    def is_opaque(self, term: Term) -> bool:
        return False

    def truth(self, term: Term) -> str:
        return f"(= {self.value(term)} #b1)"

    def narrow(self, term: Term, bits: int) -> None:
        size, x = width(term.element), self.value(term)
        if term.element in WIDE_FLOATS and (spare := _FORMATS[term.element][1] - bits // 2) > 0:
            self.require(f"(= ((_ extract {spare - 1} 0) {x}) {_literal(0, spare)})")
        elif size > bits and not term.is_float:
            small = self.declare(f"(_ BitVec {bits})")
            self.require(f"(= {x} ((_ sign_extend {size - bits}) {small}))")

    def finish(self) -> None:
        for calls in self.calls.values():
            for first, second in combinations(calls, 2):
                for step in (1, -1)[: 1 + first.head.endswith(("mulf", "muli", "addf"))]:
                    equal = " ".join(map(self._same, first.operands, second.operands[::step]))
                    self.require(f"(=> (and true {equal}) {self._same(first, second)})")

    def value(self, term: Term) -> str:
        return self.named(term, "bits", f"(_ BitVec {width(term.element)})", self._bits)

    def real(self, term: Term) -> str:
        format_ = _FORMATS[term.element if term.element in WIDE_FLOATS else "f64"]
        return self.named(term, "float", "(_ FloatingPoint {} {})".format(*format_), self._real)

    def _same(self, x: Term, y: Term) -> str:
        if x.element in WIDE_FLOATS:
            return f"(= {self.real(x)} {self.real(y)})"
        first, second = self.value(x), self.value(y)
        if x.element not in _LEAST_NAN:
            return f"(= {first} {second})"
        are_nan = (f"(bvuge (bvand {bits} #x7f) {_LEAST_NAN[x.element]})" for bits in (first, second))
        return f"(or (= {first} {second}) (and {' '.join(are_nan)}))"

    def _bits_of(self, real: str, exponent: int, digits: int) -> str:
        bits = self.declare(f"(_ BitVec {exponent + digits})")
        self.require(f"(= ((_ to_fp {exponent} {digits}) {bits}) {real})")
        return bits

    def _is_computed(self, term: Term) -> bool:
        """Whether it is a float that is known by its value, not its bits."""
        name = term.head
        return (
            term.element in WIDE_FLOATS
            and not self.is_opaque(term)
            and (name in _ARITHMETIC or name in _CONVERSIONS or name.endswith(("itofp", "numf", "mumf")))
        )

    def _real(self, term: Term) -> str:
        head, element = term.head, term.element
        if head == "arith.select":
            condition, x, y = term.operands
            return f"(ite {self.truth(condition)} {self.real(x)} {self.real(y)})"
        if element not in WIDE_FLOATS:
            return self._decoded(self.value(term), element)
        if not self._is_computed(term):
            return f"({_to_fp(element)} {self.value(term)})"
        if head.endswith("itofp"):
            kind = _to_fp(element).replace("to_fp", "to_fp" if head == "arith.sitofp" else "to_fp_unsigned")
            return f"({kind} RNE {self.value(term.operands[0])})"
        operands = [self.real(each) for each in term.operands]
        if head in _ARITHMETIC:
            return f"({_ARITHMETIC[head]} {' '.join(operands)})"
        if head in _CONVERSIONS:
            return f"({_to_fp(element)} {'RTZ' if 'rtz' in term.fields else 'RNE'} {operands[0]})"
        return self._extreme(head, *operands)

    def _extreme(self, head: str, x: str, y: str) -> str:
        """-0.0 is less than 0.0."""
        order, sign = ("fp.gt", "fp.isPositive") if "max" in head else ("fp.lt", "fp.isNegative")
        at_nan = (y, x) if head.endswith("numf") else (x, y)
        chosen = f"(ite (or ({order} {x} {y}) (and (fp.eq {x} {y}) ({sign} {x}))) {x} {y})"
        return f"(ite (fp.isNaN {x}) {at_nan[0]} (ite (fp.isNaN {y}) {at_nan[1]} {chosen}))"

    def _decoded(self, bits: str, element: str) -> str:
        """The formats with no infinity use their top exponent for numbers, and FNUZ's bias is one more."""
        exponent, digits = _FORMATS[element]

        def plain(code: str) -> str:
            return f"((_ to_fp 11 53) RNE ({_to_fp(element)} {code}))"

        if element == "f8E5M2":
            return plain(bits)
        is_top = f"(= ((_ extract 6 {digits - 1}) {bits}) {_literal(-1, exponent)})"
        lower = plain(f"(bvsub {bits} {_literal(1 << digits - 1, 8)})")
        value = f"(ite {is_top} (fp.mul RNE {lower} {_float(2)}) {plain(bits)})"
        if element == "f8E4M3FN":
            return f"(ite (= (bvor {bits} #x80) #xff) {_float(math.nan)} {value})"
        return f"(ite (= {bits} #x80) {_float(math.nan)} (fp.mul RNE {value} {_float(0.5)}))"

    def _encoded(self, term: Term) -> str:
        element, largest = term.element, _LARGEST_FP8[term.element]
        (exponent, digits), mode = _FORMATS[element], "RTZ" if "rtz" in term.fields else "RNE"
        x = f"((_ to_fp 11 53) RNE {self.real(term.operands[0])})"
        if term.head == "tt.fp_to_fp":
            high, low = _float(largest), _float(-largest)
            x = f"(ite (fp.gt {x} {high}) {high} (ite (fp.lt {x} {low}) {low} {x}))"

        def plain(scale: float) -> str:
            return self._bits_of(
                f"({_to_fp(element)} {mode} (fp.mul RNE {x} {_float(scale)}))", exponent, digits
            )

        if element == "f8E5M2":
            return plain(1)
        scale, nan = (1, "#x7f") if element == "f8E4M3FN" else (2, "#x80")
        halved = plain(scale / 2)
        overflows = f"(= ((_ extract 6 {digits - 1}) {halved}) {_literal(-1, exponent)})"
        raised = f"(bvadd {halved} {_literal(1 << digits - 1, 8)})"
        code = f"(ite (fp.lt (fp.abs {x}) {_float(4)}) {plain(scale)} {raised})"
        return f"(ite {overflows} {nan} {code if scale == 1 else f'(ite (= {code} #x80) #x00 {code})'})"

    def _bits(self, term: Term) -> str:
        head, size = term.head, width(term.element)
        if head == terms.CONSTANT:
            return _literal(term.bits, size)
        if not term.operands:
            return self.declare(f"(_ BitVec {size})", term)
        if (test := self._test(term)) is not None:
            return f"(ite {test} #b1 #b0)"
        if head in _CONVERSIONS and term.element not in WIDE_FLOATS:
            return self._encoded(term)
        if head in ("arith.fptosi", "arith.fptoui"):
            return f"((_ fp.to_{head[-2]}bv {size}) RTZ {self.real(term.operands[0])})"
        if self._is_computed(term) and head not in ("arith.negf", "math.absf"):
            return self._bits_of(self.real(term), *_FORMATS[term.element])
        if not self.is_opaque(term) and (found := self._on_bits(term, size)) is not None:
            return found
        self.unknown.add(head if head != "tt.extern_elementwise" else str(term.fields[0]))
        self.calls[head, term.fields, term.element, *(each.element for each in term.operands)].append(term)
        for each in term.operands:
            (self.real if each.element in WIDE_FLOATS else self.value)(each)
        return self.declare(f"(_ BitVec {size})")

    def _test(self, term: Term) -> str | None:
        first, last, predicate = term.operands[0], term.operands[-1], str((*term.fields, "")[0])
        match term.head:
            case terms.IS_POISON:
                return self.poison(first)
            case terms.SAME:
                return self._same(first, last)
            case "arith.cmpi":
                name = {"eq": "=", "ne": "distinct"}.get(predicate, f"bv{predicate}")
                return f"({name} {self.value(first)} {self.value(last)})"
            case "arith.cmpf" if predicate not in ("true", "false"):
                x, y = self.real(first), self.real(last)
                known = {"ne": f"(or (fp.lt {x} {y}) (fp.gt {x} {y}))", "rd": "true", "no": "false"}
                test = known.get(predicate[1:]) or f"({_ORDERINGS[predicate[1:]]} {x} {y})"
                return f"(ite (or (fp.isNaN {x}) (fp.isNaN {y})) {str(predicate[0] == 'u').lower()} {test})"
            case "arith.cmpf":
                return predicate
            case "math.isfinite":
                return f"(not (or (fp.isNaN {self.real(first)}) (fp.isInfinite {self.real(first)})))"
            case "math.isnan" | "math.isinf" | "math.isnormal":
                name = {"nan": "NaN", "inf": "Infinite", "normal": "Normal"}[
                    term.head.removeprefix("math.is")
                ]
                return f"(fp.is{name} {self.real(first)})"
        return None

    def _on_bits(self, term: Term, size: int) -> str | None:
        name = str(term.fields[0] if term.head == terms.CHECKED else term.head).partition(".")[2]
        if not name or (term.head.startswith(("tt.e", "math.")) and name not in ("absf", "absi", "copysign")):
            return None
        x, y = self.value(term.operands[0]), self.value(term.operands[-1])
        zero, one, sign = _literal(0, size), _literal(1, size), _literal(1 << size - 1, size)
        match name:
            case _ if name in _BINARY:
                return f"({_BINARY[name]} {x} {y})"
            case _ if name in _EXTREMES:
                return f"(ite ({_EXTREMES[name]} {x} {y}) {x} {y})"
            case _ if term.head in _SAME_BITS:
                return x
            case "select":
                return f"(ite (= {x} #b1) {self.value(term.operands[1])} {y})"
            case "extsi" | "extui":
                kind = "sign" if name == "extsi" else "zero"
                return f"((_ {kind}_extend {size - width(term.operands[0].element)}) {x})"
            case "trunci":
                return f"((_ extract {size - 1} 0) {x})"
            case "ceildivui":
                return f"(bvadd (bvudiv {x} {y}) (ite (= (bvurem {x} {y}) {zero}) {zero} {one}))"
            case "floordivsi" | "ceildivsi":
                signs, step = ("distinct", "bvsub") if name == "floordivsi" else ("=", "bvadd")
                rounds_wrongly = f"({signs} {_top_bit(x, size)} {_top_bit(y, size)})"
                moves = f"(and (distinct (bvsrem {x} {y}) {zero}) {rounds_wrongly})"
                return f"({step} (bvsdiv {x} {y}) (ite {moves} {one} {zero}))"
            case "mulhiui" | "mului_extended" | "mulsi_extended":
                grow, low = (
                    f"(_ {'sign' if 'si' in name else 'zero'}_extend {size})",
                    size * (term.fields != (0,)),
                )
                return f"((_ extract {low + size - 1} {low}) (bvmul ({grow} {x}) ({grow} {y})))"
            case "absi":
                return f"(ite (bvslt {x} {zero}) (bvneg {x}) {x})"
            case "negf":
                return f"(bvxor {x} {sign})"
            case "absf" | "copysign":
                new_sign = f"(bvand {y} {sign})" if name == "copysign" else zero
                return f"(bvor (bvand {x} (bvnot {sign})) {new_sign})"
        return None

    def undefined(self, term: Term) -> str:
        head, size, last = term.head, width(term.element), term.operands[-1]
        if head in ("arith.fptosi", "arith.fptoui"):
            whole = f"(fp.roundToIntegral RTZ ((_ to_fp 11 53) RNE {self.real(last)}))"
            low, end = (
                (-(2.0 ** (size - 1)), 2.0 ** (size - 1)) if head == "arith.fptosi" else (0.0, 2.0**size)
            )
            return f"(not (and (fp.geq {whole} {_float(low)}) (fp.lt {whole} {_float(end)})))"
        if head.startswith("arith.sh"):
            return f"(bvugt {self.value(last)} {_literal(size - 1, size)})"
        if head == terms.CHECKED:
            x, y = map(self.value, term.operands)
            if term.fields[0] == "arith.muli":
                return f"(not (and (bvsmul_noovfl {x} {y}) (bvsmul_noudfl {x} {y})))"
            exact = f"({_BINARY[str(term.fields[0])[6:]]} ((_ sign_extend 1) {x}) ((_ sign_extend 1) {y}))"
            return f"(distinct {exact} ((_ sign_extend 1) {self.value(term)}))"
        if not head.endswith(("divsi", "divui", "remsi", "remui")):
            return "false"
        x, y = map(self.value, term.operands)
        overflows = f"(and (= {x} {_literal(1 << size - 1, size)}) (= {y} {_literal(-1, size)}))"
        return either(f"(= {y} {_literal(0, size)})", overflows if head.endswith("si") else "false")


def is_costly(term: Term) -> bool:
    """Whether its circuit grows with the square of its width."""
    return term.head.endswith(_COSTLY) and (
        term.is_float or all(x.head != terms.CONSTANT for x in term.operands)
    )


class Congruences(BitVectors):
    """Of a costly op the solver knows only that it is a function, so a model must be checked."""

    def is_opaque(self, term: Term) -> bool:
        return is_costly(term)

    def finish(self) -> None:
        """Scaling by a positive, finite number keeps signs, NaN and the order of numbers."""
        for (head, *_), calls in [*self.calls.items()]:
            steps = (1, -1) if head == "arith.mulf" else (1,) if str(head).endswith("divf") else ()
            scaled = [(*map(self.real, (x, *x.operands[::step])),) for x in calls for step in steps]
            for at, (result, x, factor) in enumerate(scaled):
                facts = [f"(= (fp.is{test} {result}) (fp.is{test} {x}))" for test in ("NaN", "Negative")]
                for other, y, by in scaled[:at] + scaled[at + 1 :]:
                    facts += [f"(=> (fp.leq {x} {y}) (fp.leq {result} {other}))"] * (by == factor)
                is_scale = (
                    f"(fp.isPositive {factor}) (not (fp.isZero {factor})) (not (fp.isInfinite {factor}))"
                )
                self.require(f"(=> (and {is_scale}) (and {' '.join(facts)}))")
        super().finish()


ROUNDED_ONCE = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf")
"""On 16-bit floats, these give the same by way of f32, which has over twice their digits."""


def in_f32(term: Term) -> Term:
    if term.head not in ROUNDED_ONCE or width(term.element) != 16:
        return term
    return terms.converted(
        terms.apply(term.head, *(terms.converted(x, "f32") for x in term.operands)), term.element
    )
