// @fires fp4-by-shifts already-decoded
// @quiet fp4-by-integers convert-fp4
// @rules scaled-dot
// @target sm90
!a = tensor<16x32xi8>
!b = tensor<64x16xbf16>
!sa = tensor<16x2xi8>
!c = tensor<16x16xf32>
tt.func @fp4_by_bf16(%a: !a, %b: !b, %sa: !sa, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
  tt.return %d : !c
}

// -----
// @fires fp4-by-shifts
// @rules scaled-dot
// @target sm80
!a = tensor<16x64xf16>
!b = tensor<32x16xi8>
!sb = tensor<16x2xi8>
!c = tensor<16x16xf32>
tt.func @f16_by_fp4(%a: !a, %b: !b, %sb: !sb, %c: !c) -> !c {
  %d = tt.dot_scaled %a, %b scale %sb, %c lhs = fp16 rhs = e2m1 {fastMath = true} : !a * !b, !sb -> !c
  tt.return %d : !c
}

// -----
// @fires convert-fp4
// @rules scaled-dot
// @target sm90
#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
!a = tensor<16x32xi8, #b>
!b = tensor<64x16xbf16, #b>
!sa = tensor<16x2xi8, #b>
!c = tensor<16x16xf32, #b>
module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @with_layouts(%a: !a, %b: !b, %sa: !sa, %c: !c) -> !c {
    %d = tt.dot_scaled %a scale %sa, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
    tt.return %d : !c
  }
}

// -----
// @fires convert-fp8 fp8-through-f16 e4m3-by-shifts
// @rules scaled-dot
// @target sm90
!a = tensor<16x32xf8E4M3FN>
!b = tensor<32x16xf8E5M2>
!sa = tensor<16x1xi8>
!c = tensor<16x16xf32>
tt.func @fp8_by_fp8(%a: !a, %b: !b, %sa: !sa, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b, %c lhs = e4m3 rhs = e5m2 {fastMath = false} : !a, !sa * !b -> !c
  tt.return %d : !c
}

// -----
// bf16 is narrowed, so this holds only where f16 has the range.
// @fires convert-bf16
// @rules scaled-dot
// @assume-range 1e-4:6e4
!a = tensor<16x32xbf16>
!b = tensor<32x16xf16>
!c = tensor<16x16xf32>
tt.func @bf16_by_f16(%a: !a, %b: !b, %c: !c) -> !c {
  %d = tt.dot_scaled %a, %b, %c lhs = bf16 rhs = fp16 {fastMath = false} : !a * !b -> !c
  tt.return %d : !c
}

// -----
// RDNA's bf16 multiply flushes subnormals.
// @fires fp4-by-integers
// @quiet fp4-by-shifts e4m3-by-shifts
// @rules scaled-dot
// @target gfx1100
!a = tensor<16x16xi8>
!b = tensor<32x16xf8E4M3FN>
!s = tensor<16x1xi8>
!c = tensor<16x16xf32>
tt.func @flushing(%a: !a, %b: !b, %sa: !s, %sb: !s, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e2m1 rhs = e4m3 {fastMath = false} : !a, !s * !b, !s -> !c
  tt.return %d : !c
}
