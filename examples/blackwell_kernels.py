"""Kernels that lean on the passes after accumulator-init on sm100, such as warp specialisation."""

import triton
import triton.language as tl


@triton.jit
def matmul_descriptors(A, B, C, M, N, K, FLATTEN: tl.constexpr, SPECIALIZE: tl.constexpr):
    """Persistent, with a loop over tiles around the loop over K, and loads through descriptors."""
    a = tl.make_tensor_descriptor(A, [M, K], [K, 1], [128, 64])
    b = tl.make_tensor_descriptor(B, [N, K], [K, 1], [128, 64])
    c = tl.make_tensor_descriptor(C, [M, N], [N, 1], [128, 128])
    across = tl.cdiv(N, 128)
    tiles = tl.cdiv(M, 128) * across
    for tile in tl.range(
        tl.program_id(0), tiles, tl.num_programs(0), flatten=FLATTEN, warp_specialize=SPECIALIZE and FLATTEN
    ):
        row, column = tile // across * 128, tile % across * 128
        acc = tl.zeros((128, 128), tl.float32)
        for step in tl.range(tl.cdiv(K, 64), warp_specialize=SPECIALIZE and not FLATTEN):
            acc = tl.dot(a.load([row, step * 64]), b.load([column, step * 64]).T, acc)
        c.store([row, column], acc.to(tl.float16))


@triton.jit
def attention_descriptors(Q, K, V, Out, S, SPECIALIZE: tl.constexpr):
    keys = tl.make_tensor_descriptor(K, [S, 64], [64, 1], [64, 64])
    values = tl.make_tensor_descriptor(V, [S, 64], [64, 1], [64, 64])
    row = tl.program_id(0) * 128
    q = tl.make_tensor_descriptor(Q, [S, 64], [64, 1], [128, 64]).load([row, 0])
    peak = tl.full((128,), float("-inf"), tl.float32)
    total = tl.zeros((128,), tl.float32)
    acc = tl.zeros((128, 64), tl.float32)
    for start in tl.range(0, S, 64, warp_specialize=SPECIALIZE):
        score = tl.dot(q, keys.load([start, 0]).T)
        new_peak = tl.maximum(peak, tl.max(score, 1))
        p, decay = tl.exp2(score - new_peak[:, None]), tl.exp2(peak - new_peak)
        acc = tl.dot(p.to(tl.float16), values.load([start, 0]), acc * decay[:, None])
        total, peak = total * decay + tl.sum(p, 1), new_peak
    out = tl.make_tensor_descriptor(Out, [S, 64], [64, 1], [128, 64])
    out.store([row, 0], (acc / total[:, None]).to(tl.float16))


@triton.jit
def gated_matmul(X, W, G, Out, K):
    """Two accumulators in one loop, and a dot after it."""
    rows, ks = tl.arange(0, 128), tl.arange(0, 64)
    up, gate = tl.zeros((128, 64), tl.float32), tl.zeros((128, 64), tl.float32)
    for start in range(0, K, 64):
        x = tl.load(X + rows[:, None] * K + start + ks[None, :])
        at = (start + ks[:, None]) * 64 + ks[None, :]
        up, gate = tl.dot(x, tl.load(W + at), up), tl.dot(x, tl.load(G + at), gate)
    hidden = (up * tl.sigmoid(gate)).to(tl.float16)
    out = tl.dot(hidden, tl.load(W + ks[:, None] * 64 + ks[None, :]))
    tl.store(Out + rows[:, None] * 64 + ks[None, :], out.to(tl.float16))


# name -> (kernel, how many f16 pointers come before its sizes, constants)
CASES = {
    "nested": (matmul_descriptors, 3, dict(FLATTEN=False, SPECIALIZE=False)),
    "nested_specialized": (matmul_descriptors, 3, dict(FLATTEN=False, SPECIALIZE=True)),
    "flattened": (matmul_descriptors, 3, dict(FLATTEN=True, SPECIALIZE=False)),
    "flattened_specialized": (matmul_descriptors, 3, dict(FLATTEN=True, SPECIALIZE=True)),
    "attention": (attention_descriptors, 4, dict(SPECIALIZE=False)),
    "attention_specialized": (attention_descriptors, 4, dict(SPECIALIZE=True)),
    "gated": (gated_matmul, 4, {}),
}


def source(name):
    """The ASTSource of a case, ready for triton.compile(..., target=...)."""
    kernel, pointers, constants = CASES[name]
    variables = [name for name in kernel.arg_names if name not in constants]
    signature = {name: "*fp16" if index < pointers else "i32" for index, name in enumerate(variables)}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(variables))}
    return triton.compiler.ASTSource(
        kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
    )
