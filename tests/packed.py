"""One product with packed weights, in the many ways that libraries spell it."""

from dataclasses import asdict, dataclass

import triton
import triton.language as tl


@triton.jit
def word_of(i, PER_WORD: tl.constexpr, SHIFTS: tl.constexpr):
    return i >> (PER_WORD.bit_length() - 1) if SHIFTS else i // PER_WORD


@triton.jit
def field_of(words, i, PER_WORD: tl.constexpr, BITS: tl.constexpr, SHIFTS: tl.constexpr):
    by = (i & (PER_WORD - 1)) << (BITS.bit_length() - 1) if SHIFTS else (i % PER_WORD) * BITS
    return (words >> by) & ((1 << BITS) - 1)


@triton.jit
def packed_matmul(
    A, W, Scales, Zeros, C, M, N, K, stride_w, group_size,
    PER_WORD: tl.constexpr, BITS: tl.constexpr, ALONG_N: tl.constexpr, K_MAJOR: tl.constexpr,
    SHIFTS: tl.constexpr, CARRIES: tl.constexpr, WIDE: tl.constexpr, MASKED: tl.constexpr,
    GROUP: tl.constexpr, ZEROS: tl.constexpr, N_FIRST: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    m = tl.program_id(1 if N_FIRST else 0) * BM + tl.arange(0, BM)
    n = tl.program_id(0 if N_FIRST else 1) * BN + tl.arange(0, BN)
    lane = tl.arange(0, BK)
    if WIDE:
        n, lane = n.to(tl.int64), lane.to(tl.int64)
    stride_k, stride_n = (1, stride_w) if K_MAJOR else (stride_w, 1)
    columns = W + (word_of(n, PER_WORD, SHIFTS) if ALONG_N else n)[None, :] * stride_n
    pointers = columns + (lane if ALONG_N else word_of(lane, PER_WORD, SHIFTS))[:, None] * stride_k
    index = lane
    total = tl.zeros((BM, BN), tl.float32)
    for trip in range(tl.cdiv(K, BK)):
        k = index if CARRIES == "index" else trip * BK + lane
        if CARRIES == "pointers":
            at = pointers
            pointers += (BK if ALONG_N else BK // PER_WORD) * stride_k
        else:
            at = columns + (k if ALONG_N else word_of(k, PER_WORD, SHIFTS))[:, None] * stride_k
        index += BK
        groups = (k // (GROUP if GROUP else group_size))[:, None]
        mask = (k[:, None] < K) & (n[None, :] < N) if MASKED else None
        other = 0 if MASKED else None
        w = field_of(tl.load(at, mask, other), n[None, :] if ALONG_N else k[:, None], PER_WORD, BITS, SHIFTS)
        if ZEROS:
            zeros = tl.load(
                Zeros + groups * (N // PER_WORD) + word_of(n, PER_WORD, SHIFTS)[None, :], mask, other
            )
            w -= field_of(zeros, n[None, :], PER_WORD, BITS, SHIFTS)
        scales = tl.load(Scales + groups * N + n[None, :], mask, other)
        a = tl.load(A + m[:, None] * K + k[None, :], k[None, :] < K if MASKED else None, other)
        total = tl.dot(a, w.to(tl.float16) * scales, total)
    tl.store(C + m[:, None] * N + n[None, :], total, n[None, :] < N)


@dataclass(frozen=True)
class Spelling:
    PER_WORD: int = 2
    BITS: int = 4
    ALONG_N: bool = False
    K_MAJOR: bool = True
    SHIFTS: bool = False
    CARRIES: str = "pointers"
    WIDE: bool = False
    MASKED: bool = False
    GROUP: int = 128
    """0 takes the group size from an argument."""
    ZEROS: bool = False
    N_FIRST: bool = False

    @property
    def word_bits(self):
        return self.PER_WORD * self.BITS

    def constants(self, tile):
        return asdict(self) | dict(zip(("BM", "BN", "BK"), tile, strict=True))


SPELLINGS = {
    "bytes": Spelling(),
    "bytes-by-shifts": Spelling(SHIFTS=True, CARRIES="nothing", WIDE=True),
    "bytes-masked": Spelling(MASKED=True, CARRIES="index", ZEROS=True),
    "bytes-row-major": Spelling(K_MAJOR=False),
    "two-bit": Spelling(PER_WORD=4, BITS=2, CARRIES="nothing"),
    "eight-bit": Spelling(PER_WORD=4, BITS=8, K_MAJOR=False, SHIFTS=True),
    "words": Spelling(PER_WORD=8, K_MAJOR=False, ZEROS=True),
    "words-k-major": Spelling(PER_WORD=8, CARRIES="index", GROUP=32),
    "words-masked": Spelling(PER_WORD=8, K_MAJOR=False, MASKED=True, CARRIES="nothing", GROUP=0, ZEROS=True),
    "bytes-along-n": Spelling(ALONG_N=True, K_MAJOR=False, SHIFTS=True, N_FIRST=True),
    "words-along-n": Spelling(PER_WORD=8, ALONG_N=True, K_MAJOR=False, ZEROS=True),
    "words-along-n-first": Spelling(PER_WORD=8, ALONG_N=True, K_MAJOR=False, N_FIRST=True),
}


def source_of(spelling, tile, k_multiple=16):
    """The kernel as a launch on aligned arguments would specialise it."""
    words = f"*{'u8' if spelling.word_bits == 8 else f'i{spelling.word_bits}'}"
    types = ["*fp16", words, "*fp16", words, "*fp32", *["i32"] * 5]
    constants = spelling.constants(tile)
    signature = dict(zip(packed_matmul.arg_names, types, strict=False)) | dict.fromkeys(
        constants, "constexpr"
    )
    hints = {
        (at,): [["tt.divisibility", k_multiple if name == "K" else 16]]
        for at, name in enumerate(packed_matmul.arg_names[: len(types)])
    }
    return triton.compiler.ASTSource(packed_matmul, signature, constants, hints)


def launcher(torch, spelling, size, tile, **options):
    """A function that runs the kernel on random operands, and gives its result and its binary."""
    (m, n, k), per = size, spelling.PER_WORD

    def words(rows, columns):
        data = torch.randint(256, (rows, columns * spelling.word_bits // 8), device="cuda", dtype=torch.uint8)
        return data.view({8: torch.uint8, 16: torch.int16, 32: torch.int32}[spelling.word_bits])

    shape = (k, n // per) if spelling.ALONG_N else (-(-k // per), n)
    w = words(*(shape[::-1] if spelling.K_MAJOR else shape))
    groups = -(-k // (spelling.GROUP or 128))
    a, scales = torch.randn(m, k, device="cuda").half(), torch.randn(groups, n, device="cuda").half()
    zeros, c = words(groups, n // per), torch.zeros(m, n, device="cuda")
    grid = (m // tile[0], -(-n // tile[1]))[:: -1 if spelling.N_FIRST else 1]
    arguments = (a, w, scales, zeros, c, m, n, k, w.stride(0), 128)
    return lambda: (c, packed_matmul[grid](*arguments, **spelling.constants(tile), **options))
