"""Small kernels in which addresses and data meet in as many ways as possible."""

import triton
import triton.language as tl

B = tl.constexpr(64)
KERNELS = {}


def kernel(types):
    """Register a kernel, with a type for each parameter."""

    def register(function):
        jitted = triton.jit(function)
        signature = dict(zip(jitted.arg_names, types.split(), strict=True))
        KERNELS[function.__name__] = triton.compiler.ASTSource(jitted, signature)
        return jitted

    return register


@kernel("*fp32 *fp32 *fp32 i32")
def vector_add(X, Y, Out, n):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Out + at, tl.load(X + at, mask=at < n) + tl.load(Y + at, mask=at < n), mask=at < n)


@kernel("*fp32 *fp32 i32")
def softmax(X, Out, n):
    cols = tl.arange(0, B)
    x = tl.load(X + tl.program_id(0) * n + cols, mask=cols < n, other=-float("inf"))
    e = tl.exp(x - tl.max(x, 0))
    tl.store(Out + tl.program_id(0) * n + cols, e / tl.sum(e, 0), mask=cols < n)


@kernel("*fp32 *fp32 i32 i32")
def transpose(X, Out, m, n):
    rows, cols = tl.arange(0, B), tl.arange(0, B)
    x = tl.load(X + rows[:, None] * n + cols[None, :], mask=(rows[:, None] < m) & (cols[None, :] < n))
    tl.store(Out + cols[:, None] * m + rows[None, :], tl.trans(x))


@kernel("*i32 i32")
def iota(Out, n):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Out + at, at, mask=at < n)


@kernel("*fp32 *fp32 i32")
def causal_mask(X, Out, n):
    rows, cols = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    x = tl.load(X + rows * n + cols)
    tl.store(Out + rows * n + cols, tl.where(rows >= cols, x, 0.0))


@kernel("*fp32 *fp32 *fp32 fp32")
def rotary(X, Y, Out, theta):
    at = tl.arange(0, B)
    angle = at.to(tl.float32) * theta
    x, y = tl.load(X + 2 * at), tl.load(Y + 2 * at + 1)
    tl.store(Out + at, x * tl.cos(angle) - y * tl.sin(angle))


@kernel("*fp32 *i32 *fp32")
def gather(X, Index, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X + tl.load(Index + at) * 3 + 1))


@kernel("*fp32 *i32 *fp32 i32")
def scatter(X, Index, Out, n):
    at = tl.arange(0, B)
    tl.store(Out + tl.load(Index + at, mask=at < n, other=0), tl.load(X + at), mask=at < n)


@kernel("*fp32 *i32 *i32 *fp32")
def double_gather(X, First, Second, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X + tl.load(Second + tl.load(First + at) + at)))


@kernel("*i32 *i32 *i32")
def index_also_stored(X, Index, Out):
    at = tl.arange(0, B)
    index = tl.load(Index + at)
    tl.store(Out + at, tl.load(X + index * 2) + index)


@kernel("*fp32 *i8 *fp32")
def loaded_mask(X, Keep, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X + at), mask=tl.load(Keep + at) != 0)


@kernel("*fp32 *fp32 fp32")
def resample(X, Out, scale):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X + (at.to(tl.float32) * scale).to(tl.int32)))


@kernel("*fp32 *i32 *fp32")
def scalar_offset(X, Starts, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X + tl.load(Starts + tl.program_id(0)) + at))


@kernel("*fp32 *fp32 i32")
def advancing_pointers(X, Out, n):
    at = tl.arange(0, B)
    source, total = X + at, tl.zeros((B,), tl.float32)
    for _ in range(n):
        total += tl.load(source)
        source += B
    tl.store(Out + at, total)


@kernel("*fp32 *fp32 i32")
def advancing_offsets(X, Out, n):
    at, total = tl.arange(0, B), tl.zeros((B,), tl.float32)
    for _ in range(n):
        total += tl.load(X + at, mask=at < n, other=0.0)
        at += B
    tl.store(Out + tl.arange(0, B), total)


@kernel("*fp32 *fp32 i32")
def copy_loop(X, Out, n):
    for start in range(0, n, B):
        at = start + tl.arange(0, B)
        tl.store(Out + at, tl.load(X + at, mask=at < n), mask=at < n)


@kernel("*i32 i32")
def carried_iota(Out, n):
    at = tl.arange(0, B)
    for _ in range(n):
        tl.store(Out + at, at)
        at += B


@kernel("*fp32 *fp32 i32 i32")
def nested_loops(X, Out, m, n):
    at, total = tl.arange(0, B), tl.zeros((B,), tl.float32)
    for i in range(m):
        for j in range(n):
            total += tl.load(X + (i * n + j) * B + at)
    tl.store(Out + at, total)


@kernel("*fp32 *fp32 fp32")
def until_small(X, Out, limit):
    at = tl.arange(0, B)
    x = tl.load(X + at)
    while tl.max(x, 0) > limit:
        x *= 0.5
    tl.store(Out + at, x)


@kernel("*fp32 *fp32 i32")
def branch_on_data(X, Out, n):
    at = tl.arange(0, B)
    x = tl.load(X + at)
    if n > 0:
        x += tl.load(X + n + at)
    tl.store(Out + at, x)


@kernel("*fp32 *fp32 i32")
def branch_on_offsets(X, Out, n):
    at = tl.arange(0, B)
    if n > 0:
        tl.store(Out + B + at, 1.0)
        at = at * n
    tl.store(Out + tl.arange(0, B), tl.load(X + at))


@kernel("*fp32 *fp32 i32")
def early_return(X, Out, n):
    if tl.program_id(0) >= n:
        return
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(Out + at, tl.load(X + at) * 2)


@kernel("*i32 i32")
def clamped_iota(Out, n):
    at = tl.arange(0, B)
    at = tl.where(at < n, at, n)
    tl.store(Out + at, at)


@kernel("*fp32 *fp32 i32")
def wrapped(X, Out, n):
    at = tl.arange(0, B)
    tl.store(Out + at // 8 * n + at % 8, tl.load(X + (at + 5) % n))


@kernel("*fp32 *i32 i32")
def argmax(X, Out, n):
    at = tl.arange(0, B)
    x = tl.load(X + tl.program_id(0) * n + at, mask=at < n, other=0.0)
    tl.store(Out + tl.program_id(0), tl.argmax(x, 0))


@kernel("*fp32 *fp32")
def running_sum(X, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.cumsum(tl.load(X + at), 0))


@kernel("*fp32 *fp32 i32")
def atomic_sum(X, Out, n):
    at = tl.arange(0, B)
    tl.atomic_add(Out + at, tl.load(X + tl.program_id(0) * B + at), mask=at < n)


@kernel("*i32 *i32")
def compare_and_swap(Locks, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.atomic_cas(Locks + at, tl.zeros((B,), tl.int32), at))


@kernel("*fp32 *fp32 i32")
def varying_fallback(X, Out, n):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X + at, mask=at < n, other=at.to(tl.float32)))


@kernel("*fp32 *fp32 i32")
def printed(X, Out, n):
    at = tl.arange(0, B) + n
    tl.device_print("at", at * 2)
    tl.store(Out + at, tl.load(X + at))


@kernel("*fp32 *i32")
def reinterpreted(X, Out):
    at = tl.arange(0, B)
    tl.store(Out + at, tl.load(X.to(tl.pointer_type(tl.int32)) + at))


@kernel("*fp16 *fp16 *fp32")
def single_dot(X, Y, Out):
    at = tl.arange(0, B)[:, None] * B + tl.arange(0, B)[None, :]
    tl.store(Out + at, tl.dot(tl.load(X + at), tl.load(Y + at)))
