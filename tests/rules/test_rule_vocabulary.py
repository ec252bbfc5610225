"""A user's rule can match and build every pure op, with or without layouts, and inside a compile.

Each op reads `select(c, x, select(c, z, x))`, which is `x`. Its rule builds the op anew on `x`, so the
emitter must work out its type and layouts, and the result must be the program without selects.
"""

import math
import re

import pytest
import triton
import triton.language as tl
from corpus import ROOT
from plugged import IS_TOO_OLD, SM80, isolated, needs_plugin, rules_of, source_of  # noqa: F401
from triton._C.libtriton import ir, passes

import egg_triton
from egg_triton.driver.fences.unguarded import keep_scalar
from egg_triton.frontends.parser import mlir
from egg_triton.frontends.parser.text import read_module
from egg_triton.ir.ops import PURE_OPS
from egg_triton.rules.language.vocabulary import pattern
from egg_triton.workbench.explore.identity import identity

BLOCKED = "#ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>"
INTEGER_OPS = re.compile(r"arith\..*(i|i_extended)|math\.(absi|ct.*|ipowi)|tt\.mulhiui")
ASM = '<{asm_string = "mov.b32 $0, $1;", constraints = "=r,r,r,r", packed_element = 1 : i32, pure = true}>'
EXTERN = '<{libname = "", libpath = "", pure = true, symbol = "f"}>'
# The elementwise ops whose operands and result are not all f32, or all i32: their elements, and properties.
ELEMENTWISE = {
    **dict.fromkeys(["arith.extsi", "arith.extui"], ("i8 -> i32", "")),
    **dict.fromkeys(["arith.index_cast", "arith.index_castui"], ("i32 -> index", "")),
    **dict.fromkeys(["arith.sitofp", "arith.uitofp", "arith.bitcast", "tt.bitcast"], ("i32 -> f32", "")),
    **dict.fromkeys(["arith.fptosi", "arith.fptoui"], ("f32 -> i32", "")),
    **dict.fromkeys(["math.isfinite", "math.isinf", "math.isnan", "math.isnormal"], ("f32 -> i1", "")),
    "arith.trunci": ("i32 -> i8", ""),
    "arith.extf": ("f16 -> f32", ""),
    "arith.truncf": ("f32 -> f16", ""),
    "arith.cmpi": ("i32 i32 -> i1", "<{predicate = 2 : i64}>"),
    "arith.cmpf": ("f32 f32 -> i1", "<{predicate = 4 : i64}>"),
    "arith.select": ("i1 f32 f32 -> f32", ""),
    "math.fpowi": ("f32 i32 -> f32", ""),
    "tt.int_to_ptr": ("i64 -> !tt.ptr<f32>", ""),
    "tt.ptr_to_int": ("!tt.ptr<f32> -> i64", ""),
    "tt.addptr": ("!tt.ptr<f32> i32 -> !tt.ptr<f32>", ""),
    "tt.clampf": ("f32 f32 f32 -> f32", "<{propagateNan = 65535 : i32}>"),
    "tt.fp_to_fp": ("f32 -> f8E5M2", "<{rounding = 1 : i32}>"),
}
COMBINE = "({{ ^bb0(%l: f32, %r: f32): %s = arith.addf %l, %r : f32\n tt.{}.return %s : f32 }})"
MIXED = """({ ^bb0(%l: f32, %i: i32, %r: f32, %j: i32):
  %top = arith.maxnumf %l, %r : f32
  %at = arith.addi %i, %j : i32
  tt.reduce.return %top, %at : f32, i32 })"""


def maxima(count):
    """A reduction over so many tensors, whose region is more than one op."""
    arguments = ", ".join(f"%{side}{at}: i32" for side in "lr" for at in range(count))
    body = "".join(
        f"%most{at} = arith.maxsi %l{at}, %r{at} : i32\n%kept{at} = arith.maxsi %most{at}, %l{at} : i32\n"
        for at in range(count)
    )
    end = f"tt.reduce.return {', '.join(f'%kept{at}' for at in range(count))} : {', '.join(['i32'] * count)}"
    region = f"<{{axis = 1 : i32}}> ({{ ^bb0({arguments}):\n{body}{end} }})"
    return f"{'32x16xi32 ' * count}->{' 32xi32' * count}", region


SCALED = (
    "<{a_elem_type = 4 : i32, b_elem_type = 4 : i32, fastMath = false, lhs_k_pack = true, rhs_k_pack = true, "
    "operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>}>"
)
SHAPING = {
    "tt.splat": ("f32 -> 32x16xf32", ""),
    "tt.unsplat": ("1xf32 -> f32", ""),
    "tt.broadcast": ("1x16xf32 -> 32x16xf32", ""),
    "tt.reshape": ("32x16xf32 -> 8x64xf32", ""),
    "tt.expand_dims": ("32xf32 -> 32x1xf32", "<{axis = 1 : i32}>"),
    "tt.trans": ("32x16xf32 -> 16x32xf32", "<{order = array<i32: 1, 0>}>"),
    "tt.join": ("32xf32 32xf32 -> 32x2xf32", ""),
    "tt.split": ("32x2xf32 -> 32xf32 32xf32", ""),
    "tt.reduce": ("32x16xf32 -> 32xf32", f"<{{axis = 1 : i32}}> {COMBINE.format('reduce')}"),
    "tt.reduce/2": ("32x16xf32 32x16xi32 -> 32xf32 32xi32", f"<{{axis = 1 : i32}}> {MIXED}"),
    **{f"tt.reduce/{count}": maxima(count) for count in (1, 3, 4)},
    "tt.reshape/unordered": ("32x16xf32 -> 512xf32", "<{allow_reorder}>"),
    "tt.scan": ("32x16xf32 -> 32x16xf32", f"<{{axis = 0 : i32, reverse = true}}> {COMBINE.format('scan')}"),
    "tt.gather": ("32x16xf32 8x16xi32 -> 8x16xf32", "<{axis = 0 : i32}>"),
    "tt.histogram": ("128xi32 -> 32xi32", ""),
    "tt.dot": ("32x16xf16 16x64xf16 32x64xf32 -> 32x64xf32", ""),
    "tt.dot_scaled": ("32x32xi8 32x16xi8 32x16xf32 32x2xi8 -> 32x16xf32", SCALED),
}
WITHOUT_OPERANDS = {
    "arith.constant": ('(arith.constant 7 "i32" (vec-of 64))', "arith.constant dense<7>"),
    "tt.make_range": ("(tt.make_range 64 128)", "tt.make_range {end = 128 : i32, start = 64 : i32}"),
    "tt.get_program_id": ("(tt.splat (tt.get_program_id 1) (vec-of 64))", "tt.get_program_id y"),
    "tt.get_num_programs": ("(tt.splat (tt.get_num_programs 2) (vec-of 64))", "tt.get_num_programs z"),
}
ONLY_WITH_LAYOUTS = {"ttg.fp4_to_fp", "ttg.convert_layout"}


def elementwise(layout):
    """For each op: its operands' types, its results' types and its properties."""
    found = {}
    for term, op in PURE_OPS.items():
        if op.elementwise and op.operands:
            element = "i32" if INTEGER_OPS.fullmatch(term) else "f32"
            properties = ASM if "asm" in term else EXTERN if "extern" in term else ""
            usual = f"{f'{element} ' * len(op.operands)}->{f' {element}' * op.results}", properties
            types, properties = ELEMENTWISE.get(term, usual)
            sides = ([f"tensor<256x{each}{layout}>" for each in side.split()] for side in types.split("->"))
            found[term] = (*sides, properties)
    return found


def shaping():
    def typed(side):
        return [f"tensor<{each}>" if "x" in each else each for each in side.split()]

    return {term: (*map(typed, types.split("->")), rest) for term, (types, rest) in SHAPING.items()}


def module_of(ops, *, detour, attributes=""):
    parameters, lines, results = ["%c: i1"], [], {}
    for number, (term, (inputs, outputs, rest)) in enumerate(ops.items()):
        operands = [f"%x{number}_{at}" for at in range(len(inputs))]
        parameters += [f"{name}: {type_}" for name, type_ in zip(operands, inputs, strict=True)]
        parameters.append(f"%z{number}: {inputs[0]}")
        if detour:
            lines.append(f"%t{number} = arith.select %c, %z{number}, {operands[0]} : {inputs[0]}")
            lines.append(f"%s{number} = arith.select %c, {operands[0]}, %t{number} : {inputs[0]}")
            operands[0] = f"%s{number}"
        named = {f"%r{number}_{at}": type_ for at, type_ in enumerate(outputs)}
        results |= named
        types = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
        lines.append(f'{", ".join(named)} = "{PURE_OPS[term].name}"({", ".join(operands)}) {rest} : {types}')
    types = ", ".join(results.values())
    body = "\n".join([*lines, f"tt.return {', '.join(results)} : {types}"])
    return f"module {attributes} {{ tt.func @f({', '.join(parameters)}) -> ({types}) {{\n{body}\n}} }}"


def through_memory(text):
    """A function's tensors as loads and stores, since Triton gives no layouts to parameters and results."""
    head, parameters, body, names, types = re.search(
        r"(?s)(.*@f)\((.*?)\) -> .*?\{\n(.*)tt\.return (.*?) : ([^\n]*)", text
    ).groups()
    pointers, start, end = [], [], []
    inputs = [each.split(": ") for each in parameters.split(", ")]
    outputs = zip(names.split(", "), types.split(", "), strict=True)
    for (name, type_), lines in [*((each, start) for each in inputs), *((each, end) for each in outputs)]:
        shape, element = re.fullmatch(r"(?:tensor<((?:\d+x)+))?(\w+)>?", type_).groups()
        pointers.append(f"{name}_at: !tt.ptr<{element}>")
        where, kind = f"{name}_at", f"!tt.ptr<{element}>"
        if shape:
            size, many = math.prod(map(int, shape.split("x")[:-1])), f"tensor<{shape}{kind}>"
            lines += [
                f"{name}_r = tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>",
                f"{name}_o = tt.reshape {name}_r : tensor<{size}xi32> -> tensor<{shape}i32>",
                f"{name}_b = tt.splat {where} : {kind} -> {many}",
                f"{name}_p = tt.addptr {name}_b, {name}_o : {many}, tensor<{shape}i32>",
            ]
            where, kind = f"{name}_p", many
        lines.append(
            f"{name} = tt.load {where} : {kind}" if lines is start else f"tt.store {where}, {name} : {kind}"
        )
    return "\n".join([f"{head}({', '.join(pointers)}) {{", *start, body, *end, "tt.return } }"])


def with_layouts(text):
    module = mlir.parse(through_memory(text), mlir.new_context())
    manager = ir.pass_manager(module.context)
    passes.ttir.add_convert_to_ttgpuir(manager, "cuda:100", 4, 32, 1)
    manager.run(module, *([] if IS_TOO_OLD else ["layouts"]))
    return module.str_nodebug()


def rebuilt(text, terms, tmp_path):
    """Triton's own layout pass may put conversions between the select and the op."""
    rules = [
        "(relation doubles (Value Value))",
        "(rule ((= v (arith.select c x (arith.select c z x)))) ((doubles v x)))",
        "(rule ((doubles s x) (= v (ttg.convert_layout s layout))) ((doubles v x)))",
    ]
    for term in terms:
        op = PURE_OPS[term]
        built = pattern(op).replace(f" {op.operands[0]}", " source", 1)
        query = f"(= v {pattern(op)}) (doubles {op.operands[0]} source)"
        rules.append(f'(rule ({query}) ((union v {built})) :name "{term}")')
    (path := tmp_path / "every.egg").write_text("\n".join(rules))
    # No chip runs so small a scaled dot natively.
    (target := tmp_path / "any.toml").write_text(
        'base = "sm90"\nnative_scaled = ["e2m1"]\n[costs]\ndot_scaled = 1e-4'
    )
    result = egg_triton.optimize(text, target, "none", ["every"], [path])
    assert result.rules_used == sorted(terms)
    assert result.text.count("arith.select") == ("arith.select" in terms)
    return result.text


def test_these_tests_cover_the_table_of_ops():
    assert {*elementwise(""), *SHAPING, *WITHOUT_OPERANDS, *ONLY_WITH_LAYOUTS} == set(PURE_OPS)


@pytest.mark.parametrize(
    ("ops", "attributes"),
    [
        (elementwise(""), ""),
        (elementwise(f", {BLOCKED}"), 'attributes {"ttg.num-warps" = 4 : i32}'),
        (shaping(), ""),
    ],
    ids=["elementwise ttir", "elementwise ttgir", "shaping ttir"],
)
def test_a_rule_matches_and_builds_each_op(ops, attributes, tmp_path):
    text = rebuilt(module_of(ops, detour=True, attributes=attributes), ops, tmp_path)
    direct = read_module(module_of(ops, detour=False, attributes=attributes))
    keep_scalar(*direct.functions())
    assert identity(read_module(text)) == identity(direct)


def test_shaping_ops_get_layouts_that_triton_verifies_and_keep_their_values(tmp_path):
    text = with_layouts(module_of(shaping(), detour=True))
    after = rebuilt(text, SHAPING, tmp_path)
    indices = re.findall(r"%(\w+):", module_of(shaping(), detour=True)).index(
        f"x{list(SHAPING).index('tt.gather')}_1"
    )
    assert egg_triton.check(text, after, arguments={f"arg{indices}": 3}, effort=0.2)


def test_ops_that_exist_only_with_layouts_are_matched_and_built(tmp_path):
    wider = BLOCKED.replace("[2]", "[4]")
    ops = {
        "ttg.fp4_to_fp": (
            [f"tensor<256xi8, {BLOCKED}>"],
            [f"tensor<512xbf16, {wider}>"],
            "<{axis = 0 : i32}>",
        ),
        "ttg.convert_layout": ([f"tensor<512xf32, {BLOCKED}>"], [f"tensor<512xf32, {wider}>"], ""),
    }
    text = module_of(ops, detour=True, attributes='attributes {"ttg.num-warps" = 4 : i32}')
    assert egg_triton.check(text, rebuilt(text, ops, tmp_path), effort=0.2)


@pytest.mark.parametrize("layouts", [False, True], ids=["ttir", "ttgir"])
def test_ops_without_operands_are_built_and_matched(layouts, tmp_path):
    text = """module { tt.func @f(%x: tensor<64xi32>) -> tensor<64xi32> {
      %y = arith.muli %x, %x : tensor<64xi32>
      tt.return %y : tensor<64xi32>
    } }"""
    text = with_layouts(text) if layouts else text
    for term, (built, printed) in WITHOUT_OPERANDS.items():
        path = tmp_path / f"{term}.egg"
        path.write_text(f'(rewrite (arith.muli x x) (arith.addi x {built}) :name "build")')
        first = egg_triton.optimize(text, rules="none", force="build", rule_files=[path])
        assert printed in first.text
        path.write_text(f'(rewrite (arith.addi x {built}) x :name "match")')
        assert egg_triton.optimize(first.text, rules="none", rule_files=[path]).rules_used == ["match"]


@triton.jit
def row_peaks(X, Y):
    at = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(Y + tl.arange(0, 16), tl.max(tl.exp2(tl.load(X + at)), 1))


@needs_plugin
def test_a_rule_file_changes_the_binary_that_triton_compiles():
    source = source_of(row_peaks, ["*fp32", "*fp32"])
    stock = triton.compile(source, SM80)
    with egg_triton.enable(rule_files=[ROOT / "examples/rules/exp-of-max.egg"], strict=True):
        ours = triton.compile(source, SM80)
    assert rules_of(ours) == ["exp-of-max"]
    assert 0 < ours.asm["ptx"].count("ex2.approx") < stock.asm["ptx"].count("ex2.approx")


@needs_plugin
def test_enable_refuses_a_faulty_rule_file_at_once(tmp_path):
    (path := tmp_path / "typo.egg").write_text("(rewrite (arith.adf x y) x)")
    with pytest.raises(egg_triton.InputError, match=r"typo\.egg:1:11: .*did you mean 'arith\.addf'"):
        egg_triton.enable(rule_files=[path])
