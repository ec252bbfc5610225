"""What a kernel reads, writes and otherwise does, as its TTIR says."""

import pytest
import triton
import triton.language as tl
from plugged import SM80, SM90, needs_plugin, source_of

from egg_triton.frontends.parser import mlir
from egg_triton.launch.effects import Effects, effects_of

pytestmark = needs_plugin
FLOATS, WORDS = "*fp32", "*i32"


def effects(kernel, *types, gpu=SM90, **constants):
    """Through Triton's front end and TTIR passes only."""
    source, backend = source_of(kernel, types, **constants), triton.compiler.make_backend(gpu)
    options, context = backend.parse_options({}), mlir.new_context()
    functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
    module = source.make_ir(gpu, options, functions, modules, context)
    return effects_of(str(backend.make_ttir(module, {}, options, gpu.arch)), source)


@triton.jit
def writes(A, B, Index, distance, stride, HOW: tl.constexpr):
    if HOW == "renamed":
        if tl.program_id(0) == 1:
            A = B
    elif HOW == "by their difference":
        A += (B.to(tl.int64) - A.to(tl.int64)) // 4
    else:
        A += distance + tl.load(Index) + tl.load(Index + 1) * stride
    tl.store(A, tl.load(B))


@pytest.mark.parametrize("how", ["renamed", "by their difference"])
def test_a_write_is_found_however_the_pointer_gets_there(how):
    assert effects(writes, FLOATS, FLOATS, WORDS, "i32", "i32", HOW=how).written == {"A", "B"}


def test_data_is_told_from_indices_and_offsets_from_strides():
    found = effects(writes, FLOATS, FLOATS, WORDS, "i32", "i32", HOW="by an offset")
    assert (found.written, found.data, found.offsets) == ({"A"}, {"B"}, {"distance", "Index"})


@triton.jit(noinline=True)
def put(P, value):
    tl.store(P, value)


@triton.jit
def wanders(A, B, C, D, Index, Total, count, stride, limit):
    target = B
    for _ in range(tl.cdiv(count, 4)):
        put(target + tl.load(Index + stride), tl.load(A))
        A += stride
        target = C
    while limit > tl.load(Index):
        tl.store(D, 1.0)
        D += 1
        limit -= 1
    tl.atomic_add(Total, 1.0)


def test_pointers_are_followed_through_loops_and_calls_and_only_bounds_are_sizes():
    found = effects(wanders, *[FLOATS] * 4, WORDS, FLOATS, "i32", "i32", "i32")
    accesses = {"A", "Index"}, set("BCD"), {"Total"}
    assert found == Effects(*accesses, ("count", "limit"), has_loop=True, data={"A"}, offsets={"Index"})


@triton.jit
def described(source, pair, Out):
    tile = source.load([0, 0]) + tl.load(pair[0])
    tl.store(pair[1], 0.0)
    tl.make_tensor_descriptor(Out, [16, 16], [16, 1], [16, 16]).store([0, 0], tile)


@pytest.mark.parametrize("gpu", [SM80, SM90], ids=str)
def test_a_descriptor_and_a_tuple_go_by_their_parameters(gpu):
    found = effects(described, "tensordesc<fp32[16, 16]>", (FLOATS, FLOATS), FLOATS, gpu=gpu)
    assert (found.loaded, found.written, found.obstacle) == ({"source", "pair"}, {"pair", "Out"}, "")


@triton.jit
def does(X, WHAT: tl.constexpr):
    if WHAT == "pointer":
        tl.store(tl.load(X).to(tl.int64).to(tl.pointer_type(tl.int32)), 1)
    elif WHAT == "lock":
        while tl.atomic_cas(X, 0, 1) == 1:
            pass
    elif WHAT == "volatile":
        seen = 0
        while seen == 0:
            seen = tl.load(X, volatile=True)
    elif WHAT == "uncached":
        while tl.load(X, cache_modifier=".cv") == 0:
            tl.debug_barrier()
    elif WHAT == "own flag":
        tl.store(X + 1, 1)
        while tl.load(X) == 0:
            tl.debug_barrier()
    elif WHAT == "system":
        tl.atomic_add(X, 1, scope="sys")
    elif WHAT == "print":
        tl.device_print("x", tl.load(X))
    elif WHAT == "clock":
        tl.store(X, tl.extra.cuda.globaltimer())
    else:
        pack: tl.constexpr = 2 if WHAT == "any.pair" else 1
        registers: tl.constexpr = "=r,=r,r,r" if pack == 2 else "=r,r"
        at = X + tl.arange(0, 256)
        tl.store(at, tl.inline_asm_elementwise(WHAT, registers, [tl.load(at)], tl.int32, True, pack))


@pytest.mark.parametrize(
    ("what", "obstacle"),
    [
        ("pointer", "stored pointers"),
        ("lock", "wait on other programs"),
        ("volatile", "wait on other programs"),
        ("uncached", "wait on other programs"),
        ("own flag", "wait on other programs"),
        ("system", "other GPUs"),
        ("print", "prints"),
        ("clock", "with effects"),
        ("st.global.b32 [$1], $1;", "with effects"),
    ],
)
def test_what_must_not_be_repeated_is_found(what, obstacle):
    assert obstacle in effects(does, WORDS, WHAT=what).obstacle


@pytest.mark.parametrize(
    ("assembly", "knows"),
    [("not.b32 $0, $1;", False), ("mov.u32 $0, %laneid;", True), ("shfl.sync.up", True), ("any.pair", True)],
)
def test_assembly_that_depends_on_threads_is_found(assembly, knows):
    found = effects(does, WORDS, WHAT=assembly)
    assert (found.obstacle, bool(found.knows_threads)) == ("", knows)


@triton.jit
def chained(X, TYPE: tl.constexpr, PRECISION: tl.constexpr, TWICE: tl.constexpr):
    at = X + tl.arange(0, 256).reshape(16, 16)
    x = tl.load(at).to(TYPE)
    y = tl.dot(x, x, input_precision=PRECISION)
    if TWICE:
        y = tl.dot(y.to(TYPE), x, input_precision=PRECISION)
    tl.store(at, y)


@pytest.mark.parametrize(
    ("type_", "precision", "twice", "epsilon"),
    [
        (tl.bfloat16, "tf32", False, 0),
        (tl.bfloat16, "tf32", True, 2**-7),
        (tl.float32, "tf32", True, 2**-10),
        (tl.float32, "tf32x3", True, 0),
        (tl.float32, "ieee", True, 0),
    ],
)
def test_only_a_sum_that_is_rounded_for_a_dot_widens_the_tolerance(type_, precision, twice, epsilon):
    assert effects(chained, FLOATS, TYPE=type_, PRECISION=precision, TWICE=twice).rounds_sums == epsilon
