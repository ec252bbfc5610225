"""The other tiles that both sides try, each as its sizes, its warps and its stages."""


def _tiles(text):
    entries = (word.split("/") for word in text.split())
    return [(tuple(int(n) for n in sizes.split("x") if n), int(w), int(s)) for sizes, w, s in entries]


_DECODE = (
    "16x32x128/2/4 16x64x128/4/4 16x128x128/4/3 16x32x256/4/3 16x64x256/4/3 16x128x256/4/3 16x128x256/8/3"
)
_PREFILL = "64x128x64/4/3 128x64x64/4/3 128x128x32/4/4 128x128x64/4/3 128x128x64/8/3 128x128x128/8/3"
_LARGE = "256x64x64/8/3 256x128x64/8/3 256x128x128/8/2 128x256x64/8/3"
_F32 = "64x128x32/4/3 128x64x32/4/3 128x128x32/4/3 128x64x64/8/3 128x128x64/8/2 256x64x32/8/3 256x128x32/8/3"
_FP8 = "64x128x128/4/4 64x64x128/4/4 128x64x128/4/3 128x128x128/8/3 128x128x128/8/4 64x256x128/8/3"
_SMALL = "16x16x128/1/3 16x32x64/2/4 16x32x128/2/3 16x32x128/4/4 16x64x64/4/4 16x64x128/4/4 16x64x128/8/3"
TILES = {
    name: _tiles(text)
    for name, text in {
        "moe_int4_decode": f"{_DECODE} 16x32x64/1/3 16x128x64/4/3",
        "moe_int4_prefill": f"{_PREFILL} {_LARGE}",
        "moe_int8_decode": f"{_DECODE} 16x128x128/8/5",
        "moe_int8_prefill": f"{_PREFILL} {_LARGE}",
        "moe_fp8": _FP8,
        "awq_decode": "16x64x32/2/3 16x64x64/4/3 16x128x32/4/3 16x128x64/4/3 16x128x128/4/3 16x256x64/4/3",
        "w4a16_decode": f"{_SMALL} 16x128x128/4/3",
        "w4a16_prefill": f"{_PREFILL} {_LARGE}",
        "block_fp8_decode": "16x64x128/4/5 16x32x128/2/5 32x64x128/4/5 32x32x128/4/5 64x64x128/4/5",
        "block_fp8": _FP8,
        "prefill_attention": "64x64/4/2 64x64/4/3 64x32/4/3 128x64/8/2 128x64/8/3 128x128/8/2 128x32/4/3",
        "solve_tril_ieee": "/1/2 /4/3",
        "gdn_intra_tf32x3": "/1/1 /1/3 /2/2",
        "addmm_ieee": "128x64x32/4/3 64x128x32/4/3 128x128x16/8/4 128x256x16/8/3",
        "addmm_tf32": f"{_F32} 128x256x32/8/3",
        "mm_tma_tf32x3": _F32,
    }.items()
}
