"""A rule's examples as kernels, with the inputs that `rules test` tries on them. Nothing here needs a GPU."""

import math
from dataclasses import replace
from unittest.mock import patch

from corpus import ROOT

from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.ir.nodes import clone
from egg_triton.ir.types import Pointer, Tensor, element_of, shape_of
from egg_triton.verify.equivalence import search
from egg_triton.verify.equivalence.trials import attempt
from egg_triton.workbench.authoring.examples import examples_of
from egg_triton.workbench.authoring.testing import _Trial, files_of

_LONGEST_ARRAY = 1 << 22


def runnable_examples():
    """Those that rewrite TTIR, for any target. One with layouts is a fragment that only its stage reads."""
    return [
        (rule_set, example)
        for rule_set, path in (*files_of(()), *files_of([str(ROOT / "examples/memory/accesses.egg")]))
        for example in examples_of(rule_set, path)
        if example.fires and not example.needs_triton and "#ttg." not in example.text
        if any(rule.rewrites and rule.name in example.fires for rule in rule_set.rules)
    ]


def rewrites_of(rule_set, example):
    """Each pair of a function and its rewritten form, with the trials of one program that fit in memory."""
    found = {}

    def noting(pair, input_, limits):
        alone = attempt(pair, replace(input_, grid=(1, 1, 1), programs=None), limits)
        trials = found.setdefault(id(pair), (pair, []))[1]
        if alone.compared and max(alone.extents.values(), default=0) <= _LONGEST_ARRAY:
            trials.append(alone)
        return attempt(pair, input_, limits)

    tried = _Trial(rule_set, example)
    with patch.object(search, "attempt", noting):
        for rule in (tried.rules[name] for name in example.fires if tried.rules[name].rewrites):
            # As `--force` gives it, unless the other rules leave nothing of this one.
            passed, _ = tried.judged(rule, *tried.in_company(rule.name, set()))
            assert passed or tried.judged(rule, *tried.run(rule.name, tried.rivals - {rule.name}))[0]
    return [*found.values()]


def result_types(program):
    return [value.type for value in program.function.regions[0][0].ops[-1].operands]


def as_kernel(program):
    """The function as a kernel. Each parameter, and after them each result, lies at a pointer of its own."""
    body = clone(program.function).regions[0][0]
    given, returned = [value.type for value in body.arguments], result_types(program)
    lines = [line for at, type_ in enumerate(given) for line in _read(at, type_)]
    operands = ", ".join(_holder(at, type_) for at, type_ in enumerate(given))
    results = "".join(f"%v{at}, " for at in range(len(given), len(given + returned)))[:-2]
    signature = f"({', '.join(map(str, given))}) -> ({', '.join(map(str, returned))})"
    lines.append(f"{results} {'=' * bool(results)} tt.call @example({operands}) : {signature}")
    lines += [line for at, type_ in enumerate(returned, len(given)) for line in _write(at, type_)]
    pointers = ", ".join(f"%p{at}: {_pointer(type_)}" for at, type_ in enumerate(given + returned))
    text = "\n".join([f"tt.func public @kernel({pointers}) {{", *lines, "tt.return", "}"])
    module = read_module(f"{text}\ntt.func private @example{signature}")
    functions = module.root.regions[0][0].ops
    functions.pop()
    _inline(functions[0], body)
    return write_module(module)


def _inline(kernel, body):
    ops = kernel.regions[0][0].ops
    call = next(op for op in ops if op.name == "tt.call")
    *inner, end = body.ops
    values = dict(zip(body.arguments, call.operands, strict=True))
    values |= {result: values.get(x, x) for result, x in zip(call.results, end.operands, strict=True)}
    ops[ops.index(call) : ops.index(call) + 1] = inner
    for op in kernel.walk():
        op.operands, op.location = [values.get(x, x) for x in op.operands], kernel.location
        for block in op.blocks():
            for argument in block.arguments:
                argument.location = kernel.location


def _pointer(type_):
    element = element_of(type_)
    return element if isinstance(element, Pointer) else Pointer("i8" if str(element) == "i1" else element)


def _like(type_, element):
    return Tensor(shape, element) if (shape := shape_of(type_)) else element


def _holder(at, type_):
    return f"%a{at}" if isinstance(element_of(type_), Pointer) else f"%v{at}"


def _addresses(at, type_):
    if not (shape := shape_of(type_)):
        yield f"%i{at} = arith.constant 0 : i32"
        yield f"%a{at} = tt.addptr %p{at}, %i{at} : {_pointer(type_)}, i32"
        return
    size, pointers, indices = math.prod(shape), _like(type_, _pointer(type_)), Tensor(shape, "i32")
    yield f"%r{at} = tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>"
    yield f"%i{at} = tt.reshape %r{at} : tensor<{size}xi32> -> {indices}"
    yield f"%s{at} = tt.splat %p{at} : {_pointer(type_)} -> {pointers}"
    yield f"%a{at} = tt.addptr %s{at}, %i{at} : {pointers}, {indices}"


def _read(at, type_):
    yield from _addresses(at, type_)
    load = f"tt.load %a{at} : {_like(type_, _pointer(type_))}"
    if str(element_of(type_)) == "i1":
        yield f"%b{at} = {load}"
        yield f"%v{at} = arith.trunci %b{at} : {_like(type_, 'i8')} to {type_}"
    elif not isinstance(element_of(type_), Pointer):
        yield f"%v{at} = {load}"


def _write(at, type_):
    yield from _addresses(at, type_)
    is_flag = str(element_of(type_)) == "i1"
    if is_flag:
        yield f"%b{at} = arith.extui %v{at} : {type_} to {_like(type_, 'i8')}"
    yield f"tt.store %a{at}, %{'b' if is_flag else 'v'}{at} : {_like(type_, _pointer(type_))}"
