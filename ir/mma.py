"""Where the tensor-core ops keep their accumulator and their use-accumulator flag."""

from egg_triton.ir.nodes import Op, Value

WARP_GROUP_DOT = "ttng.warp_group_dot"
TMEM_ALLOC = "ttng.tmem_alloc"
ACCUMULATOR = 2
"""The operand that is the accumulator, or its buffer."""

_FLAG_SEGMENT = {"ttng.tc_gen5_mma": 4, "ttng.tc_gen5_mma_scaled": 6}
MMAS = (WARP_GROUP_DOT, *_FLAG_SEGMENT)


def flag_index(mma: Op) -> int:
    """The flag's place among the operands. A warp-group dot may end before it, which means true."""
    if mma.name == WARP_GROUP_DOT:
        return ACCUMULATOR + 1
    return sum(mma.integers("operandSegmentSizes")[: _FLAG_SEGMENT[mma.name]])


def predicate(mma: Op) -> Value:
    """What says whether a tensor-memory MMA runs at all."""
    return mma.operands[flag_index(mma) + 1]
