"""Launches of other people's kernels, unchanged, at the odd sizes of real models."""

from functools import partial
from itertools import accumulate

import torch
import triton
from launches import F32, Launch, i32, integers, normal, zeros

VOCABULARY = 50257
"""GPT-2's."""
PATCHES = (729, 1024, 576, 1369, 840, 1225, 391, 1156)
"""A ragged batch of images."""
TOKENS = sum(PATCHES)
INTERMEDIATE = 3420
"""Of the MLP in Qwen2.5-VL's vision encoder."""


def vision_attention(size, heads=16):
    """SigLIP has heads of 72, and Qwen2-VL's vision encoder of 80."""
    out = zeros(TOKENS, heads, size)
    strides = {f"stride_{x}{axis}": n for x in "qkvo" for axis, n in (("bs", heads * size), ("h", size))}
    return Launch(
        "vllm.v1.attention.ops.triton_prefill_attention", "_fwd_kernel",
        (len(PATCHES), heads, triton.cdiv(max(PATCHES), 128)), out,
        dict(
            {name: normal(TOKENS, heads, size) for name in "QKV"} | strides, Out=out, sm_scale=0.17,
            B_Start_Loc=i32([0, *accumulate(PATCHES)][:-1]), B_Seqlen=i32(PATCHES), kv_group_num=1,
            BLOCK_M=128, BLOCK_N=128, BLOCK_DMODEL=128, BLOCK_DMODEL_TAIL=0, Lk=size, SLIDING_WINDOW_Q=0,
            SLIDING_WINDOW_K=0, num_warps=8, num_stages=1,
        ),
    )  # fmt: skip


def cache_write(heads=16, size=72):
    keys, values = zeros(512, 16, heads, size), zeros(512, 16, heads, size)
    return Launch(
        "vllm.v1.attention.ops.triton_reshape_and_cache_flash", "reshape_and_cache_kernel_flash",
        (TOKENS, 1), keys,
        dict(
            key_ptr=normal(TOKENS, heads, size), value_ptr=normal(TOKENS, heads, size), key_cache_ptr=keys,
            value_cache_ptr=values, slot_mapping_ptr=i32(range(TOKENS)).long(), key_stride=heads * size,
            value_stride=heads * size, block_stride=16 * heads * size, page_stride=heads * size,
            head_stride=size, dim_stride_k=0, dim_stride_v=0, num_heads=heads, head_size=size, block_size=16,
            x=1, INTERLEAVED_V_PACK_FACTOR=0, TILE_SIZE=2048, num_warps=16,
        ),
    )  # fmt: skip


def temperature(rows=512):
    logits = normal(rows, VOCABULARY, dtype=F32)
    return Launch(
        "vllm.v1.worker.gpu.sample.gumbel", "_temperature_kernel",
        (rows, triton.cdiv(VOCABULARY, 8192)), logits,
        dict(
            logits_ptr=logits, logits_stride=VOCABULARY, expanded_idx_mapping_ptr=i32(range(rows)),
            temperature_ptr=zeros(rows, dtype=F32) + 0.999, vocab_size=VOCABULARY, BLOCK_SIZE=8192,
        ),
    )  # fmt: skip


def cross_entropy(rows=4096):
    logits = normal(rows, VOCABULARY)
    return Launch(
        "liger_kernel.ops.cross_entropy", "liger_cross_entropy_kernel", (rows,), logits,
        dict(
            X_ptr=logits, X_stride=VOCABULARY, Y_ptr=integers(rows, dtype=torch.int64, high=VOCABULARY),
            Y_stride=1, loss_ptr=zeros(rows, dtype=F32), loss_stride=1, token_accuracy_stride=0,
            predicted_tokens_stride=0, n_cols=VOCABULARY, n_non_ignore=rows, sum_non_ignore_weight=rows,
            weight_sum=0.0, ignore_index=-100, lse_square_scale=0.0, label_smoothing=0.0, reduction="mean",
            BLOCK_SIZE=32768, HAS_GRADIENTS=True, num_warps=32,
        ),
    )  # fmt: skip


def gradient_scaling(rows=4096):
    logits = normal(rows, VOCABULARY)
    return Launch(
        "liger_kernel.ops.cross_entropy", "rowwise_element_mul_kernel", (rows,), logits,
        dict(
            X_ptr=logits, X_stride=VOCABULARY, grad_output_ptr=zeros(rows) - 1, grad_output_stride=1,
            n_cols=VOCABULARY, BLOCK_SIZE=32768, num_warps=32,
        ),
    )  # fmt: skip


def swiglu():
    out = zeros(TOKENS, INTERMEDIATE)
    return Launch(
        "liger_kernel.ops.swiglu", "_swiglu_forward_kernel", (TOKENS,), out,
        dict(
            a_ptr=normal(TOKENS, INTERMEDIATE), b_ptr=normal(TOKENS, INTERMEDIATE), c_ptr=out,
            stride=INTERMEDIATE, gate_multiplier=1.0, n_cols=INTERMEDIATE, BLOCK_SIZE=4096, num_warps=8,
        ),
    )  # fmt: skip


def softmax(rows=4096):
    out = zeros(rows, VOCABULARY)
    arguments = dict(output_ptr=out, input_ptr=normal(rows, VOCABULARY), M=rows, N=VOCABULARY)
    return Launch(
        "flag_gems.ops.softmax",
        "softmax_kernel_inner",
        (rows,),
        out,
        dict(arguments, TILE_N=4096, num_warps=16),
    )


def linear(n, k, m=TOKENS):
    """As `torch.nn.Linear` has it, with the weights' rows along K."""
    out = zeros(m, n)
    return Launch(
        "flag_gems.ops.mm", "mm_kernel_general", (triton.cdiv(m, 128) * triton.cdiv(n, 128),), out,
        dict(
            A=normal(m, k), B=normal(n, k), C=out, M=m, N=n, K=k, stride_am=k, stride_ak=1, stride_bk=1,
            stride_bn=k, stride_cm=n, stride_cn=1, BLOCK_M=128, BLOCK_N=128, BLOCK_K=64, GROUP_M=8,
            num_warps=8,
        ),
    )  # fmt: skip


def scores(batch=128, length=576, size=72):
    """Q·Kᵀ, for heads of 72."""
    out, tiles = zeros(batch, length, length), triton.cdiv(length, 64)
    return Launch(
        "flag_gems.ops.bmm", "bmm_kernel", (tiles, tiles, batch), out,
        dict(
            A=normal(batch, length, size), B=normal(batch, length, size), O=out, M=length, N=length, K=size,
            stride_ab=length * size, stride_am=size, stride_ak=1, stride_bb=length * size, stride_bk=1,
            stride_bn=size, stride_ob=length * length, stride_om=length, stride_on=1, TILE_M=64, TILE_N=64,
            TILE_K=32, GROUP_M=2, DIVISIBLE_M=True, DIVISIBLE_N=True,
        ),
    )  # fmt: skip


def group_norm(batch=256, channels=512, pixels=14 * 14, groups=32):
    out = zeros(batch, channels, pixels)
    return Launch(
        "flag_gems.ops.groupnorm", "group_norm_kernel", (batch * groups,), out,
        dict(
            X=normal(batch, channels, pixels), Y=out, W=normal(channels), B=normal(channels),
            Mean=zeros(batch * groups), Rstd=zeros(batch * groups), group_size=channels // groups, C=channels,
            HW=pixels, num_groups=groups, eps=1e-5, BLOCK_GROUP_SIZE=16, BLOCK_HW_SIZE=256,
        ),
    )  # fmt: skip


def concatenation(heads=128, size=72):
    """Four ragged pieces, along their tokens."""
    lengths = dict(zip("abcd", PATCHES, strict=False))
    out = zeros(heads, sum(lengths.values()), size)
    arguments = dict(out_ptr=out, dim_size_out=out.shape[1], dim_prod_post=size, BLOCK_X=1024)
    for (x, length), start in zip(lengths.items(), accumulate(lengths.values(), initial=0), strict=False):
        arguments |= {f"in_ptr_{x}": normal(heads, length, size), f"dim_size_in_{x}": length}
        arguments |= {f"dim_offset_{x}": start, f"total_elements_{x}": heads * length * size}
    grid = (triton.cdiv(heads * max(lengths.values()) * size, 1024), 4)
    return Launch("flag_gems.ops.cat", "cat_copy_func_kernel_4", grid, out, arguments)


PROBLEMS = {
    "vllm_attention_72": partial(vision_attention, 72),
    "vllm_attention_80": partial(vision_attention, 80),
    "vllm_cache_write_72": cache_write,
    "vllm_temperature_50257": temperature,
    "liger_cross_entropy_50257": cross_entropy,
    "liger_scaling_50257": gradient_scaling,
    "liger_swiglu_3420": swiglu,
    "gems_softmax_50257": softmax,
    "gems_head_50257": partial(linear, VOCABULARY, 768, 2048),
    "gems_down_3420": partial(linear, 1280, INTERMEDIATE),
    "gems_scores_72": scores,
    "gems_group_norm_196": group_norm,
    "gems_cat_72": concatenation,
}
