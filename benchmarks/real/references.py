"""For each launch: its result in float64, and the time that no kernel for it could beat by much."""

import math
from functools import partial

import torch
import triton
from launches import K, N

EXPERTS = 8


def by_expert(a, weights):
    """The rows are in their experts' order. `weights` gives one expert's, as [N, K]."""
    return torch.cat([rows @ weights(expert).T for expert, rows in enumerate(a.chunk(EXPERTS))])


def spread(scales, *runs):
    for axis, run in enumerate(runs):
        scales = scales.repeat_interleave(run, axis)
    return scales.double()


def nibbles(words, order):
    return torch.stack([(words.int() >> 4 * at) & 15 for at in order], -1).flatten(-2).double()


def moe(x):
    a, b, scales = x["a_ptr"].double(), x["b_ptr"], x.get("b_scale_ptr")
    if x.get("use_int4_w4a16"):
        return by_expert(a, lambda e: (nibbles(b[e], range(2)) - 8) * spread(scales[e], 1, 128))
    if x.get("use_int8_w8a16"):
        return by_expert(a, lambda e: b[e].double() * scales[e].double()[:, None])
    if x.get("use_fp8_w8a8"):
        return by_expert(
            a * spread(x["a_scale_ptr"], 1, 128), lambda e: b[e].double() * spread(scales[e], 128, 128)
        )
    return by_expert(a, lambda e: b[e].double())


def awq(x):
    """Each of the eight parts of the result sums every eighth tile along K."""
    order, run = (0, 4, 1, 5, 2, 6, 3, 7), x["BLOCK_SIZE_K"]
    zeros = spread(nibbles(x["zeros_ptr"], order), 128)
    weights = (nibbles(x["b_ptr"], order) - zeros) * spread(x["scales_ptr"], 128)
    return torch.einsum(
        "mtpk,tpkn->pmn", x["a_ptr"].double().view(x["M"], -1, 8, run), weights.view(-1, 8, run, N)
    )


def w4a16(x):
    return x["a_ptr"].double() @ ((nibbles(x["b_ptr"], range(8)) - 8) * spread(x["scales_ptr"], 128))


def block_fp8(x):
    return (x["A"].double() * spread(x["As"], 1, 128)) @ (x["B"].double() * spread(x["Bs"], 128, 128)).T


def attention(x):
    q, k, v = (x[name].double().unflatten(0, (len(x["B_Seqlen"]), -1)) for name in "QKV")
    future = torch.ones(q.shape[1], q.shape[1], device="cuda", dtype=torch.bool).triu(1)

    def head(at):
        shared = at // x["kv_group_num"]
        # The kernel's scale is for exp2.
        scores = q[:, :, at] @ k[:, :, shared].mT * x["sm_scale"] * math.log(2)
        return scores.masked_fill(future, -math.inf).softmax(-1) @ v[:, :, shared]

    return torch.stack([head(at) for at in range(q.shape[2])], 2).flatten(0, 1)


def blocks(tensor, size):
    """[batch, time, head, ...] as [batch, block, head, row, ...]."""
    return tensor.double().unflatten(1, (-1, size)).transpose(2, 3)


def inverse(lower):
    """(I + the strictly lower triangle)⁻¹, back in the order [batch, time, head, column]."""
    identity = torch.eye(lower.shape[-1], device="cuda", dtype=torch.float64).expand_as(lower)
    solved = torch.linalg.solve_triangular(lower.tril(-1) + identity, identity, upper=False)
    return solved.transpose(2, 3).flatten(1, 2)


def gdn_intra(x):
    k = blocks(x["k"], 32).repeat_interleave(x["HV"] // x["H"], 2)
    g, beta = blocks(x["g"], 32), blocks(x["beta"], 32)
    return inverse(k @ k.mT * torch.exp2(g[..., None] - g[..., None, :]) * beta[..., None])


def addmm(x):
    return x["a_ptr"].double() @ x["b_ptr"].double() * x["alpha"] + x["i_ptr"].double() * x["beta"]


def exact(name, arguments):
    functions = {
        "moe": moe, "awq": awq, "w4a16": w4a16, "block_fp8": block_fp8, "attention": attention,
        "solve_tril": lambda x: inverse(blocks(x["A"], 64)), "gdn_intra": gdn_intra, "addmm": addmm,
        "mm_tma": lambda x: x["a_desc"].base.double() @ x["b_desc"].base.double(),
    }  # fmt: skip
    return next(function for word, function in functions.items() if word in name)(arguments)


def bench(launch):
    return triton.testing.do_bench(launch, warmup=5, rep=25, return_mode="median")


def cublas(rows, dtype, products=1, tf32=True):
    torch.backends.cuda.matmul.allow_tf32 = tf32
    a, b = (torch.randn(count, K, device="cuda").to(dtype) for count in (rows, N))
    if dtype == torch.float8_e4m3fn:
        one = torch.ones((), device="cuda")
        return bench(partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16))
    return bench(lambda: a @ b.T) * products


def memory(arguments):
    """The time to move each of its tensors once, at the rate of a large copy."""
    source = torch.empty(1 << 29, device="cuda", dtype=torch.uint8)
    rate = 2 * source.nbytes / bench(partial(torch.empty_like(source).copy_, source))
    return sum(each.nbytes for each in arguments.values() if isinstance(each, torch.Tensor)) / rate


def limit(name, launch):
    """What it is, and its milliseconds."""
    arguments, rows = launch.arguments, launch.output.shape[0]
    if "decode" in name or name.startswith(("solve_tril", "gdn_intra")):
        return "memory", memory(arguments)
    if "attention" in name:
        q, k, v = (
            arguments[key].unflatten(0, (len(arguments["B_Seqlen"]), -1)).transpose(1, 2) for key in "QKV"
        )
        attend = torch.nn.functional.scaled_dot_product_attention
        return "torch", bench(partial(attend, q, k, v, is_causal=True, enable_gqa=True))
    if "fp8" in name:
        return "cuBLAS", cublas(rows, torch.float8_e4m3fn)
    if name.startswith(("addmm", "mm_tma")):
        return "cuBLAS", cublas(rows, torch.float32, 3 if "tf32x3" in name else 1, tf32="tf32" in name)
    return "cuBLAS", cublas(rows, torch.bfloat16)
