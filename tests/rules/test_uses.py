"""The use analysis: its tags, its clones and its explanations."""

import json
import re

import numpy as np
import pytest
from corpus import CASES, KERNEL_IR, ROOT, case, kernel_ir, run_cli
from numpy.testing import assert_array_equal

from egg_triton import InputError, analyze_uses, interpret, optimize
from egg_triton.frontends.parser.names import write_with_names, written_names
from egg_triton.frontends.parser.text import read_module, write_module
from egg_triton.rules.uses.edits import address_only, split_and_tag

T, P = "tensor<16xi32>", "tensor<16x!tt.ptr<i32>>"
LANE, SOURCE = np.arange(16, dtype=np.int32), np.arange(100, 200, dtype=np.float32)
LETTERS = {"MetaUse": "A", "DataUse": "D", "MixUse": "X", "Undefined": "U"}
ORACLE = json.loads((ROOT / "tests/data/uses/oracle.json").read_text())


def tags(text):
    """For each result: A for MetaUse, D, X for MixUse, U, or - for no tag. A clone's comes first."""
    lines, found = text.split("\n"), {}
    for op in analyze_uses(text).ops:
        name = lines[op.line - 1].split()[0].rstrip(",").partition(":")[0]
        if name.startswith("%") and op.name != "scf.yield":
            found[name[1:]] = found.get(name[1:], "") + (LETTERS[op.use] if op.tagged else "-")
    return found


def expect(text, expected):
    wanted = dict(pair.split("=") for pair in expected.split())
    assert {name: tag for name, tag in tags(text).items() if name in wanted} == wanted


def kernel(body, rest=""):
    return f"""tt.func public @f(%p: !tt.ptr<i32>, %n: i32, %c: i1) {{
      %lane = tt.make_range {{start = 0 : i32, end = 16 : i32}} : {T}
      %base = tt.splat %p : !tt.ptr<i32> -> {P}
      %one = arith.constant dense<1> : {T}
      %at = arith.addi %lane, %lane : {T}
      %to = tt.addptr %base, %at : {P}, {T}
      {body.replace("$T", T).replace("$P", P)}
      tt.return
    }}
    {rest.replace("$T", T)}"""


def floats():
    return np.zeros(32, np.float32)


def ints():
    return np.zeros(32, np.int32)


def padded(values, start=0):
    return np.pad(values, (start, 32 - start - len(values)))


# Each case's tags; then runs, each of arguments and what some of them must hold afterwards.
HEADERS = {
    "use_atomic_result_as_offset": (
        "lane=X count_base=X count_ptrs=A one=D slot=X out_base=A out_ptrs=A",
        lambda: [([LANE.copy(), ints()], {0: LANE + 1, 1: padded(LANE)})],
    ),
    "use_extract_feeds_address": (
        "lane=AX shift=D t=D c3=- s=- sp=A off=A src_base=A src_ptrs=A v=D out_base=A out_ptrs=A",
        lambda: [([SOURCE.copy(), floats(), 5], {1: padded(SOURCE[15:31])})],
    ),
    "use_indirect_load": (
        "lane=A idx_base=A idx_ptrs=A j=X two=X j2=X src_base=A src_ptrs=A v=D out_base=A out_ptrs=A",
        lambda: [([15 - LANE, SOURCE.copy(), floats()], {2: padded(SOURCE[2 * (15 - LANE)])})],
    ),
    "use_load_other_is_tensor": (
        "lane=AX limit=A m=A fill=D src_base=A src_ptrs=A v=D out_base=A out_ptrs=A",
        lambda: [([SOURCE.copy(), floats(), 5], {1: padded(np.where(LANE < 5, SOURCE[:16], LANE))})],
    ),
    "use_mask_is_value": (
        "lane=AX limit=X m=AX out_base=A out_ptrs=A",
        lambda: [([LANE == 9, 5], {0: (LANE < 5) | (LANE == 9)})],
    ),
    "use_offset_also_stored": (
        "lane=X shift=X off=AX out_base=A out_ptrs=A",
        lambda: [([ints(), 5], {0: padded(LANE + 5, 5)})],
    ),
    "use_select_mixed": (
        "lane=X c0=X pos=X c16=X far=X off=X out_base=A out_ptrs=A",
        lambda: [([ints(), 1], {0: padded(LANE)}), ([ints(), 0], {0: padded(LANE + 16, 16)})],
    ),
    "use_two_result_address_op": (
        "lane=U all=A pairs=A even=A src_base=A src_ptrs=A v=D out_base=A out_ptrs=A",
        lambda: [([SOURCE.copy(), floats()], {1: np.where(np.arange(32) % 2, SOURCE[:32] - 1, 0)})],
    ),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("use_*")))
def test_a_case_has_the_right_tags_and_values(name):
    expected, runs = HEADERS[name]
    assert tags(case(name)) == dict(pair.split("=") for pair in expected.split())
    split = analyze_uses(case(name)).text
    assert analyze_uses(split).text == split
    for arguments, results in runs():
        interpret(split, arguments)
        for index, values in results.items():
            assert_array_equal(arguments[index], values)


@pytest.mark.parametrize("name", ORACLE)
def test_meta_ops_agree_with_triton_ascend(name):
    text = (ROOT / f"tests/data/uses/{name}.mlir").read_text()
    ours = {op.line for op in analyze_uses(text).ops if op.tagged and op.use == "MetaUse"}
    assert sorted(ours - set(ORACLE[name]["differ"])) == ORACLE[name]["agreed"]


@pytest.mark.parametrize("name", sorted(path.name for path in KERNEL_IR.glob("*.ttir")))
def test_a_second_run_changes_nothing(name):
    once = analyze_uses(kernel_ir(name)).text
    assert "MetaUse" in once
    assert analyze_uses(once).text == once


def test_stale_tags_are_replaced():
    text = kernel("tt.store %to, %one : $P")
    stale = text.replace("arith.constant", "arith.constant {MetaUse}")
    assert analyze_uses(stale).text == analyze_uses(text).text


LOOP = """%r = scf.for %i = %n to %n step %n iter_args(%x = %lane) -> ($T) : i32 {{
{}
scf.yield %next : $T
}}
"""
READ_X = "%xp = tt.addptr %base, %x : $P, $T\n%v = tt.load %xp : $P\ntt.store %to, %v : $P\n"
STEP = "%next = arith.addi %x, %one : $T"
READ_R = "%rp = tt.addptr %base, %r : $P, $T\n%w = tt.load %rp : $P\ntt.store %to, %w : $P\n"
SITUATIONS = {
    "every printed value is data": (
        'tt.print "x" {hex = false, isSigned = array<i32: 1, 1>} : %one, %at : $T, $T',
        "one=D at=X",
    ),
    "an asserted value is data": (
        '%m = arith.cmpi slt, %at, %one : $T\ntt.assert %m, "" : tensor<16xi1>',
        "m=D",
    ),
    "a uniform fallback is rebuilt": (
        "%m = arith.cmpi slt, %at, %lane : $T\n%v = tt.load %to, %m, %one : $P\ntt.store %to, %v : $P",
        "one=A m=A v=D",
    ),
    "the scalar of a fallback is computed": (
        "%k = arith.addi %n, %n : i32\n%fill = tt.splat %k : i32 -> $T\n"
        "%m = arith.cmpi slt, %at, %lane : $T\n%v = tt.load %to, %m, %fill : $P\ntt.store %to, %v : $P",
        "k=X fill=A",
    ),
    "a varying constant fallback is data": (
        f"%fill = arith.constant dense<{LANE.tolist()}> : $T\n%m = arith.cmpi slt, %at, %lane : $T\n"
        "%v = tt.load %to, %m, %fill : $P\ntt.store %to, %v : $P",
        "fill=D",
    ),
    "a dot rebuilds a constant accumulator, and still has its operands": (
        "%z = arith.constant 0.0 : f32\n%zero = tt.splat %z : f32 -> tensor<16x16xf32>\n"
        "%a = arith.constant dense<1.0> : tensor<16x16xf32>\n"
        "%d = tt.dot %a, %a, %zero : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>\n"
        'tt.print "d" {hex = false, isSigned = array<i32: 0>} : %d : tensor<16x16xf32>',
        "z=- zero=A a=D d=D",
    ),
    "an atomic whose result is only an address stays": (
        "%r = tt.atomic_cas acq_rel, gpu, %to, %one, %one : ($P, $T, $T) -> $T\n" + READ_R,
        "r=D one=D to=A rp=A",
    ),
    "an atomic's mask is an address": (
        "%m = arith.cmpi slt, %one, %one : $T\n"
        "%r = tt.atomic_rmw add, acq_rel, gpu, %to, %lane, %m : ($P, $T, tensor<16xi1>) -> $T",
        "m=A one=A r=U",
    ),
    "a discrete mask is computed": (
        "%m = arith.cmpi slt, %one, %one : $T\n"
        "%r = tt.atomic_rmw add, acq_rel, gpu, %to, %lane, %m {DiscreteMask} : ($P, $T, tensor<16xi1>) -> $T",
        "m=X one=X",
    ),
    "a discrete access has its offsets computed": (
        "tt.store %to, %one {DiscreteMemAccess} : $P",
        "lane=X at=X base=A to=A",
    ),
    "a discrete scalar load is an index": (
        "%k = tt.load %p {DiscreteMemAccess} : !tt.ptr<i32>\n%r = tt.splat %k : i32 -> $T\n" + READ_R,
        "k=X r=X rp=A",
    ),
    "a plain scalar load is an offset": (
        "%k = tt.load %p : !tt.ptr<i32>\n%r = tt.splat %k : i32 -> $T\n" + READ_R,
        "k=- r=A",
    ),
    "a converted float is computed": (
        "%f = arith.constant dense<2.0> : tensor<16xf32>\n%r = arith.fptosi %f : tensor<16xf32> to $T\n"
        + READ_R,
        "f=X r=X rp=A",
    ),
    "a reduced value is data": (
        '%k = "tt.reduce"(%one) <{axis = 0 : i32}> ({\n^bb0(%a: i32, %b: i32):\n'
        "%s = arith.addi %a, %b : i32\ntt.reduce.return %s : i32\n}) : ($T) -> i32\n"
        "%r = tt.splat %k : i32 -> $T\n" + READ_R,
        "one=D s=D k=- r=A",
    ),
    "impure assembly is never cloned": (
        '%r = tt.elementwise_inline_asm "x" {constraints = "=r,r", packed_element = 1 : i32, pure = false} '
        "%one : $T -> $T\ntt.store %to, %r : $P\n" + READ_R,
        "r=X one=D",
    ),
    "carried offsets are addresses": (LOOP.format(READ_X + STEP), "next=A one=A r=U"),
    "carried offsets that are also stored are data": (
        LOOP.format(READ_X + "tt.store %to, %x : $P\n" + STEP),
        "next=X one=X",
    ),
    "offsets that come from memory each time are computed": (
        LOOP.format("%xp = tt.addptr %base, %x : $P, $T\n%next = tt.load %xp : $P") + READ_R,
        "next=X lane=X xp=A",
    ),
    "a loop of only addresses goes": (LOOP.format(STEP) + READ_R, "r=A next=A"),
    "a loop that stores stays": (LOOP.format(READ_X + STEP) + READ_R, "r=X next=A"),
    "a while loop hands uses on": (
        "%r = scf.while (%x = %one) : ($T) -> $T {\n%go = arith.cmpi slt, %n, %n : i32\n"
        "scf.condition(%go) %x : $T\n} do {\n^bb0(%y: $T):\n%next = arith.muli %y, %y : $T\n"
        "scf.yield %next : $T\n}\ntt.store %to, %r : $P",
        "one=D go=D next=D r=D at=A",
    ),
    "what an if yields is computed": (
        "%r = scf.if %c -> $T {\n%a = arith.muli %one, %one : $T\nscf.yield %a : $T\n} else {\n"
        "scf.yield %one : $T\n}\n" + READ_R,
        "a=X one=X r=A at=A",
    ),
    "branches hand uses on": (
        "cf.cond_br %c, ^address(%at : $T), ^data(%one : $T)\n^data(%d: $T):\ntt.store %to, %d : $P\n"
        "%again = arith.muli %lane, %lane : $T\ncf.br ^address(%again : $T)\n^address(%r: $T):\n" + READ_R,
        "at=A one=D again=A",
    ),
    "a condition read out of offsets keeps them": (
        "%i = arith.constant 0 : index\n%k = tensor.extract %at[%i] : $T\n"
        "%go = arith.cmpi slt, %k, %n : i32\nscf.if %go {\ntt.store %to, %one : $P\n}",
        "at=AX go=D",
    ),
    "an indirect store has its offsets and mask computed": (
        '%m = arith.cmpi slt, %at, %at : $T\n"ascend.indirect_store"(%p, %at, %one, %m) : '
        "(!tt.ptr<i32>, $T, $T, tensor<16xi1>) -> ()",
        "m=X at=X one=D",
    ),
    "a copy reads data": ('%r = "hivm.hir.copy"(%at) {pipe = #hivm.pipe<PIPE_V>} : ($T) -> $T', "at=X"),
    "a fixpipe reads data": ('"hivm.hir.fixpipe"(%one) : ($T) -> ()', "one=D"),
    "a library call is never erased": ('%r = "hivm.hir.custom"(%one) : ($T) -> $T\n' + READ_R, "r=D one=D"),
    "an unknown op passes its uses on": ('%r = "ascend.flip"(%one) : ($T) -> $T\n' + READ_R, "r=A one=A"),
    "an unknown op is never cloned": (
        '%r = "ascend.flip"(%one) : ($T) -> $T\ntt.store %to, %r : $P\n' + READ_R,
        "r=X one=X",
    ),
    "an unknown op that can reach memory stays": (
        '%r = "ascend.indirect_load"(%p, %one) : (!tt.ptr<i32>, $T) -> $T\n' + READ_R,
        "r=D one=D",
    ),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_tags(situation):
    body, expected = SITUATIONS[situation]
    expect(kernel(body), expected)
    once = analyze_uses(kernel(body)).text
    assert analyze_uses(once).text == once


def test_arguments_and_returned_values_are_data_in_every_function():
    callee = "tt.func private @g(%x: $T) -> $T {\n%y = arith.addi %x, %x : $T\ntt.return %y : $T\n}"
    text = kernel("%r = tt.call @g(%at) : ($T) -> $T\n" + READ_R, callee)
    expect(text, "at=AX r=D y=D")
    assert {op.function for op in analyze_uses(text).ops} == {"f", "g"}


def test_foreign_ops_keep_their_attributes_in_generic_form():
    once = analyze_uses(kernel(SITUATIONS["a copy reads data"][0])).text
    assert '"hivm.hir.copy"' in once
    assert "{pipe = #hivm.pipe<PIPE_V>, Undefined}" in once


def test_erasing_leaves_poison_and_addptr():
    text = analyze_uses(case("use_offset_also_stored"), erase=True).text
    ops = [op.name for op in read_module(text).functions()[0].walk()][1:]
    assert ops == [
        "tt.make_range", "tt.splat", "ub.poison", "arith.addi",
        "ub.poison", "tt.addptr", "tt.store", "tt.return",
    ]  # fmt: skip


def test_the_optimiser_sees_the_same_answer():
    text = case("use_offset_also_stored")
    module = read_module(text)
    assert sorted(op.line for op in address_only(module.functions()[0])) == [8, 9]
    assert "Use" not in write_module(module)
    names = written_names(module, text)
    split_and_tag(module.functions())
    assert write_with_names(module, names) == analyze_uses(text).text


def test_why_follows_each_use_to_its_end():
    assert analyze_uses(case("use_offset_also_stored")).why(6) == (
        "line 6: tt.splat is MixUse\n"
        "  used as an address or mask:\n"
        "    line 7: the clone of arith.addi computes with it\n"
        "    line 9: tt.addptr takes it as part of a tensor of pointers\n"
        "  used as data:\n"
        "    line 7: arith.addi computes with it\n"
        "    line 10: tt.store takes it as the stored value\n"
    )


def test_why_says_what_promoted_an_op():
    assert analyze_uses(case("use_indirect_load")).why(9).splitlines()[-3:] == [
        "  MixUse because it must really be computed:",
        "    line 10: arith.muli needs it",
        "    line 8: tt.load gives it an index that is no stride",
    ]


def test_why_explains_every_op_of_a_kernel_with_locations():
    found = analyze_uses(kernel_ir("page_chain_sum.ttir"))
    for op in found.ops:
        assert f"line {op.line}: {op.name} is {op.use}" in found.why(op.line)


@pytest.mark.parametrize("line", [-1, 0, 1, 4, 999])
def test_why_needs_a_line_with_an_op(line):
    with pytest.raises(InputError, match=rf"k\.mlir:{line}: no op .* the nearest is on line \d+"):
        analyze_uses(case("use_offset_also_stored"), source="k.mlir").why(line)


def test_a_module_needs_a_function():
    with pytest.raises(InputError, match="no function"):
        analyze_uses("module {}")


STORED = CASES / "use_offset_also_stored.mlir"


def test_the_command_prints_what_the_function_gives():
    for erase in (False, True):
        done = run_cli("uses", STORED, *["--erase"] * erase)
        assert (done.stdout, done.stderr) == (analyze_uses(STORED.read_text(), erase=erase).text, "")


def test_json_lists_each_op():
    report = json.loads(run_cli("uses", "-", "--json", input=STORED.read_text()).stdout)
    assert report["text"] == analyze_uses(STORED.read_text()).text
    assert [(op["name"], op["use"], op["clone"]) for op in report["ops"] if op["line"] == 7] == [
        ("arith.addi", "MetaUse", True),
        ("arith.addi", "MixUse", False),
    ]


def test_colour_tells_addresses_from_data_and_keeps_the_text():
    text = kernel('tt.print "[red]{MetaUse}" {hex = false, isSigned = array<i32: 1>} : %one : $T')
    shown = run_cli("uses", "-", "--color", input=text).stdout
    assert re.sub(r"\x1b\[\d+m", "", shown) == analyze_uses(text).text
    colours = {
        name: re.search(rf"(?:\x1b\[(\d+)m)? *{name} ", shown)[1] for name in ("%at", "%one", "tt.print")
    }
    assert colours == {"%at": "36", "%one": "32", "tt.print": None}


def test_why_on_the_command_line():
    assert run_cli("uses", STORED, "--why", 6).stdout == analyze_uses(STORED.read_text()).why(6)
    refused = run_cli("uses", STORED, "--why", 1)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "no op of a function begins on this line" in refused.stderr


def test_opt_tags_for_ascend():
    assert optimize(STORED.read_text(), target="ascend").text == analyze_uses(STORED.read_text()).text
