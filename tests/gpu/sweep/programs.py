"""The sweep's kernels. `S` is a program of `cases.py`, and picks one way of writing them."""

import triton
import triton.language as tl


@triton.jit
def offsets(rows, ks, ld, ORDER: tl.constexpr):
    """A tile of the lhs, or of an rhs whose memory runs along "k" or along "n"."""
    if ORDER == "lhs":
        at = rows[:, None] * ld + ks[None, :]
    elif ORDER == "k":
        at = ks[:, None] + rows[None, :] * ld
    else:
        at = ks[:, None] * ld + rows[None, :]
    return at


@triton.jit
def source(P, extent, depth, ld, BR: tl.constexpr, BD: tl.constexpr, ORDER: tl.constexpr, S: tl.constexpr):
    if S.style != "descriptors":
        found = P
    elif ORDER == "n":
        found = tl.make_tensor_descriptor(P, [depth, extent], [ld, 1], [BD, BR])
    else:
        found = tl.make_tensor_descriptor(P, [extent, depth], [ld, 1], [BR, BD])
    return found


@triton.jit
def indices(first, extent, BR: tl.constexpr, S: tl.constexpr):
    rows = first + tl.arange(0, BR)
    if S.masks == "wrapped":
        rows %= extent
    return rows


@triton.jit
def masked(pointers, rows, extent, k0, depth, BD: tl.constexpr, ORDER: tl.constexpr, S: tl.constexpr):
    if S.masks == "none":
        tile = tl.load(pointers)
    elif S.masks == "selected":
        live, tile = k0 + tl.arange(0, BD) < depth, tl.load(pointers)
        tile = tl.where(live[None, :] if ORDER == "lhs" else live[:, None], tile, tl.zeros_like(tile))
    elif S.masks == "wrapped":
        live = tl.arange(0, BD) < depth - k0
        tile = tl.load(pointers, mask=live[None, :] if ORDER == "lhs" else live[:, None], other=0.0)
    elif ORDER == "lhs":
        tile = tl.load(
            pointers, mask=(rows < extent)[:, None] & (k0 + tl.arange(0, BD) < depth)[None, :], other=0.0
        )
    else:
        tile = tl.load(
            pointers, mask=(k0 + tl.arange(0, BD) < depth)[:, None] & (rows < extent)[None, :], other=0.0
        )
    return tile


@triton.jit
def operand(
    P, cursor, first, rows, extent, k0, depth, ld, BD: tl.constexpr, ORDER: tl.constexpr, S: tl.constexpr
):
    if S.style == "pointers":
        tile = masked(cursor, rows, extent, k0, depth, BD, ORDER, S)
    elif S.style == "indices":
        tile = masked(
            P + offsets(rows, k0 + tl.arange(0, BD), ld, ORDER), rows, extent, k0, depth, BD, ORDER, S
        )
    elif ORDER == "lhs":
        tile = P.load([first, k0])
    elif ORDER == "k":
        tile = P.load([first, k0]).T
    else:
        tile = P.load([k0, first])
    return tile


@triton.jit
def microscales(P, rows, extent, k0, K, ld, S: tl.constexpr):
    at = offsets(rows, k0 // S.run + tl.arange(0, S.bk // S.run), ld, "lhs")
    return masked(P + at, rows, extent, k0 // S.run, K // S.run, S.bk // S.run, "lhs", S)


@triton.jit
def weights(B, cursor, n0, cols, N, k0, K, ldb, S: tl.constexpr):
    """Integers from their bytes or words, in the ways that inference libraries write it."""
    ks = tl.arange(0, S.bk)
    if S.b == "int4-along-n":
        words = n0 // 8 + tl.arange(0, S.bn // 8)
        if S.masks == "wrapped":
            words %= N // 8
        w = masked(B + offsets(words, k0 + ks, ldb, "n"), words, N // 8, k0, K, S.bk, "n", S)
        w = tl.interleave(w, w)
        w = tl.interleave(w, w)
        w = (tl.interleave(w, w) >> (tl.arange(0, S.bn) % 8 * 4)[None, :]) & 15
    else:
        if S.style == "indices":
            cursor = B + offsets(cols, (k0 + ks) // S.b_pack, ldb, S.order)
        w = masked(cursor, cols, N, k0, K, S.bk, S.order, S)
        if S.b != "int8":
            w = (w >> (ks % S.b_pack * 4)[:, None]) & 15
    return w


@triton.jit
def dequantized(w, SB, ZB, cols, N, k0, K, lds, S: tl.constexpr):
    TYPE: tl.constexpr = SB.dtype.element_ty
    if S.scales == "tile":
        groups = (k0 + tl.arange(0, S.bk)) // S.group
        scale = masked(SB + offsets(cols, groups, lds, S.order), cols, N, k0, K, S.bk, S.order, S)
    else:
        groups = k0 // S.group + tl.arange(0, 1)
        scale = masked(SB + offsets(cols, groups, lds, S.order), cols, N, k0, K, 1, S.order, S)
    if S.zeros:
        at = offsets(cols // 2, groups, lds, S.order)
        zero = masked(ZB + at, cols, N, k0, K, groups.shape[0], S.order, S) >> (cols % 2 * 4)[None, :] & 15
    else:
        zero = 0 if S.b == "int8" or S.unsigned else 8
    if S.in_f32:
        values = ((w.to(tl.float32) - zero) * scale).to(TYPE)
    else:
        values = (w.to(tl.int32) - zero).to(TYPE) * scale
    return values


@triton.jit
def product(a, b, acc, SA, SB, ZB, rows, cols, M, N, k0, K, lds, group, S: tl.constexpr):
    if S.family == "scaled":
        sa = microscales(SA, rows, M, k0, K, lds, S) if S.a_is_scaled else None
        sb = microscales(SB, cols, N, k0, K, lds, S) if S.b_is_scaled else None
        acc = tl.dot_scaled(a, sa, S.a, b, sb, S.b, acc, fast_math=S.unchecked)
    elif S.family == "quantized":
        acc = tl.dot(a, dequantized(b, SB, ZB, cols, N, k0, K, lds, S), acc)
    elif S.family == "blocks":
        sa = tl.load(SA + rows % M * lds + k0 // group)
        sb = tl.load(SB + cols % N // group * lds + k0 // group)
        acc += tl.dot(a, b) * sa[:, None] * sb[None, :]
    elif S.batched:
        acc = tl.dot(a[None, :, :], b[None, :, :], acc, out_dtype=acc.dtype)
    elif S.halved:
        acc += tl.dot(a, b) * 0.5
    elif S.precision != "":
        acc = tl.dot(a.to(tl.float32), b.to(tl.float32), acc, input_precision=S.precision)
    else:
        acc = tl.dot(a, b, acc, out_dtype=acc.dtype)
    return acc


@triton.jit
def step(acc, pa, pb, k0, m0, n0, arguments, S: tl.constexpr):
    """One tile of K. Returns the sum, and the pointers to the next tiles."""
    A, SA, B, SB, ZB, M, N, K, lda, ldb, lds, group = arguments
    rows, cols = indices(m0, M, S.bm, S), indices(n0, N, S.bn, S)
    KA: tl.constexpr = S.bk // S.a_pack
    KB: tl.constexpr = S.bk // S.b_pack
    a = operand(A, pa, m0, rows, M, k0 // S.a_pack, K // S.a_pack, lda, KA, "lhs", S)
    if S.family == "quantized":
        b = weights(B, pb, n0, cols, N, k0, K, ldb, S)
    else:
        b = operand(B, pb, n0, cols, N, k0 // S.b_pack, K // S.b_pack, ldb, KB, S.order, S)
    acc = product(a, b, acc, SA, SB, ZB, rows, cols, M, N, k0, K, lds, group, S)
    return acc, pa + KA, pb + (KB if S.order == "k" else KB * ldb)


@triton.jit
def cursors(A, B, m0, n0, M, N, lda, ldb, S: tl.constexpr):
    ks = tl.arange(0, S.bk) // S.b_pack if S.family == "quantized" else tl.arange(0, S.bk // S.b_pack)
    pa = A + offsets(indices(m0, M, S.bm, S), tl.arange(0, S.bk // S.a_pack), lda, "lhs")
    return pa, B + offsets(indices(n0, N, S.bn, S), ks, ldb, S.order)


@triton.jit
def no_sum(C, S: tl.constexpr):
    return tl.zeros((1, S.bm, S.bn) if S.batched else (S.bm, S.bn), C.dtype.element_ty)


@triton.jit
def store(C, acc, m0, n0, M, N, S: tl.constexpr):
    acc = acc.reshape(S.bm, S.bn)
    if S.stores_by_descriptor:
        tl.make_tensor_descriptor(C, [M, N], [N, 1], [S.bm, S.bn]).store([m0, n0], acc)
    else:
        store_by_pointers(C, acc, m0, n0, M, N, S)


@triton.jit
def store_by_pointers(C, acc, m0, n0, M, N, S: tl.constexpr):
    rows, cols = m0 + tl.arange(0, S.bm)[:, None], n0 + tl.arange(0, S.bn)[None, :]
    tl.store(C + rows * N + cols, acc, mask=None if S.masks == "none" else (rows < M) & (cols < N))


@triton.jit
def one_tile(A, B, C, tile, arguments, S: tl.constexpr):
    _, _, _, _, _, M, N, K, lda, ldb, _, group = arguments
    m0, n0 = tile % tl.cdiv(M, S.bm) * S.bm, tile // tl.cdiv(M, S.bm) * S.bn
    pa, pb = cursors(A, B, m0, n0, M, N, lda, ldb, S)
    acc = no_sum(C, S)
    if S.loop == "two-sums":
        other = tl.zeros_like(acc)
        for k0 in range(0, K, 2 * S.bk):
            acc, pa, pb = step(acc, pa, pb, k0, m0, n0, arguments, S)
            other, pa, pb = step(other, pa, pb, k0 + S.bk, m0, n0, arguments, S)
        acc += other
    elif S.loop == "nested":
        for outer in range(0, K, 8 * S.bk):
            for k0 in range(outer, tl.minimum(outer + 8 * S.bk, K), S.bk):
                acc, pa, pb = step(acc, pa, pb, k0, m0, n0, arguments, S)
    elif S.loop == "flagged":
        for k0 in range(0, K, S.bk):
            if group > 64:
                acc, pa, pb = step(acc, pa, pb, k0, m0, n0, arguments, S)
            else:
                own, pa, pb = step(tl.zeros_like(acc), pa, pb, k0, m0, n0, arguments, S)
                acc += own
    elif S.loop == "while":
        k0 = 0
        while k0 < K:
            acc, pa, pb = step(acc, pa, pb, k0, m0, n0, arguments, S)
            k0 += S.bk
    elif S.loop == "by-offset":
        for k0 in range(0, K, S.bk):
            acc, pa, pb = step(acc, pa, pb, k0, m0, n0, arguments, S)
    else:
        UNROLL: tl.constexpr = 2 if S.loop == "unrolled" else None
        for trip in tl.range(
            tl.cdiv(K, S.bk), warp_specialize=S.loop == "specialised", loop_unroll_factor=UNROLL
        ):
            acc, pa, pb = step(acc, pa, pb, trip * S.bk, m0, n0, arguments, S)
    store(C, acc, m0, n0, M, N, S)


@triton.jit
def matmul(A, SA, B, SB, ZB, C, M, N, K, lda, ldb, lds, group, S: tl.constexpr):
    a = source(A, M, K // S.a_pack, lda, S.bm, S.bk // S.a_pack, "lhs", S)
    b = B if S.family == "quantized" else source(B, N, K // S.b_pack, ldb, S.bn, S.bk // S.b_pack, S.order, S)
    arguments = (a, SA, b, SB, ZB, M, N, K, lda, ldb, lds, group)
    me, programs = tl.program_id(0), tl.num_programs(0)
    tiles = tl.cdiv(M, S.bm) * tl.cdiv(N, S.bn)
    if S.loop == "persistent" or S.loop == "flattened":
        for tile in tl.range(me, tiles, programs, flatten=S.loop == "flattened"):
            one_tile(A, B, C, tile, arguments, S)
    elif S.loop == "cleared":
        trips = tl.cdiv(K, S.bk)
        acc = no_sum(C, S)
        for trip in range(tl.cdiv(tiles - me, programs) * trips):
            tile = me + trip // trips * programs
            m0, n0 = tile % tl.cdiv(M, S.bm) * S.bm, tile // tl.cdiv(M, S.bm) * S.bn
            pa, pb = cursors(A, B, m0, n0, M, N, lda, ldb, S)
            acc, _, _ = step(acc, pa, pb, trip % trips * S.bk, m0, n0, arguments, S)
            if trip % trips == trips - 1:
                store(C, acc, m0, n0, M, N, S)
                acc = tl.zeros_like(acc)
    else:
        one_tile(A, B, C, me, arguments, S)


@triton.jit
def attention(Q, K, V, Out, length, ld, scale, S: tl.constexpr):
    head = tl.program_id(1) * length
    first = tl.program_id(0) * S.bm
    rows, dims = first + tl.arange(0, S.bm), tl.arange(0, S.depth)
    q = tl.load(Q + (head + rows[:, None]) * ld + dims[None, :], mask=rows[:, None] < length, other=0.0)
    peak, total = tl.full((S.bm,), -1e30, tl.float32), tl.zeros((S.bm,), tl.float32)
    acc = tl.zeros((S.bm, S.depth), tl.float32)
    end = tl.minimum(first + S.bm, length) if S.causal else length
    begin = tl.maximum(first - S.window, 0) // S.bn * S.bn if S.window > 0 else 0
    for n0 in range(begin, end, S.bn):
        keys = n0 + tl.arange(0, S.bn)
        k = tl.load(K + (head + keys[None, :]) * ld + dims[:, None], mask=keys[None, :] < length, other=0.0)
        seen = keys[None, :] < length
        if S.causal:
            seen &= rows[:, None] >= keys[None, :]
        if S.window > 0:
            seen &= keys[None, :] >= rows[:, None] - S.window
        score = tl.dot(q, k, input_precision=S.precision)
        if S.linear:
            p = tl.where(seen, score, 0.0)
        else:
            if S.adds_mask:
                score = score * scale + tl.where(seen, 0, float("-inf"))
            else:
                score = tl.where(seen, score * scale, float("-inf"))
            new_peak = tl.maximum(peak, tl.max(score, 1))
            p, decay = tl.exp(score - new_peak[:, None]), tl.exp(peak - new_peak)
            acc, peak, total = acc * decay[:, None], new_peak, total * decay + tl.sum(p, 1)
        v = tl.load(V + (head + keys[:, None]) * ld + dims[None, :], mask=keys[:, None] < length, other=0.0)
        acc = tl.dot(p.to(v.dtype), v, acc, input_precision=S.precision)
    at = (head + rows[:, None]) * S.depth + dims[None, :]
    tl.store(Out + at, acc if S.linear else acc / total[:, None], mask=rows[:, None] < length)


@triton.jit
def times(x, FACTOR: tl.constexpr, rows, scale, S: tl.constexpr):
    if FACTOR == "constant":
        factor = 0.3
    elif FACTOR == "scalar":
        factor = scale
    elif len(x.shape) == 1:
        factor = 1 + rows % 7 * 0.125
    else:
        factor = (1 + rows % 7 * 0.125)[:, None]
    return x if FACTOR == "" else x / factor if S.divides else x * factor


@triton.jit
def scaled(x, rows, scale, S: tl.constexpr):
    return times(times(x, S.first, rows, scale, S), S.second, rows, scale, S)


@triton.jit
def by_rows(X, V, Out, M, K, ld, scale, S: tl.constexpr):
    rows, lanes = tl.program_id(0) * S.bm + tl.arange(0, S.bm), tl.arange(0, S.bk)
    X += rows[:, None] * ld + lanes[None, :]
    total, peak = tl.zeros((S.bm,), tl.float32), tl.full((S.bm,), float("-inf"), tl.float32)
    whole = 0.0
    for k0 in range(0, K, S.bk):
        live = (rows < M)[:, None] & (k0 + lanes < K)[None, :]
        x = tl.where(live, tl.load(X + k0, mask=live).to(tl.float32), 0.0)
        if S.result == "product" or S.result == "difference":
            x *= tl.load(V + k0 + lanes, mask=k0 + lanes < K, other=0.0)[None, :]
            if S.late:
                part = times(tl.sum(times(x, S.first, rows, scale, S), 1), S.second, rows, scale, S)
            else:
                part = tl.sum(scaled(x, rows, scale, S), 1)
            total = total + part if S.result == "product" else total - part
        elif S.result == "total":
            whole += tl.sum(scaled(x, rows, scale, S))
            whole += tl.sum(tl.load(V + k0 + lanes, mask=k0 + lanes < K, other=0.0).to(tl.float32) * scale, 0)
        elif S.result == "norm":
            total += tl.sum(x * x, 1)
        elif S.result == "softmax" or S.result == "peaks":
            x = tl.where((k0 + lanes < K)[None, :], scaled(x, rows, scale, S), float("-inf"))
            new_peak = tl.maximum(peak, tl.max(x, 1))
            base = tl.where(new_peak == float("-inf"), 0.0, new_peak) if S.late else new_peak
            total = total * tl.exp(peak - base) + tl.sum(tl.exp(x - base[:, None]), 1)
            peak = new_peak
    if S.result == "product" or S.result == "difference":
        tl.store(Out + rows, total, mask=rows < M)
    elif S.result == "peaks":
        tl.store(Out + rows, peak + tl.log(total), mask=rows < M)
    elif S.result == "total":
        tl.store(Out + tl.program_id(0), whole)
    else:
        for k0 in range(0, K, S.bk):
            live = (rows < M)[:, None] & (k0 + lanes < K)[None, :]
            x = scaled(tl.load(X + k0, mask=live, other=0.0).to(tl.float32), rows, scale, S)
            if S.result == "norm":
                y = x / tl.sqrt(total / K)[:, None]
            elif S.result == "gate":
                y = x / (1 + tl.exp(-x))
            elif S.result == "softmax":
                y = tl.exp(x - peak[:, None]) / total[:, None]
            elif S.late:
                y = tl.exp(x - tl.max(x))
            else:
                y = tl.exp(x - tl.load(V + rows % K).to(tl.float32)[:, None])
            tl.store(Out + rows[:, None] * K + k0 + lanes[None, :], tl.where(live, y, 0.0), mask=live)
