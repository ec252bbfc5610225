// @fires decompose-scaled-dot transpose-scaled-dot fp4-by-shifts interleave-columns already-decoded unscaled
// @fires scale-then-mask nan-in-scale scale-to-float spread-scale multiply-in-bf16
// @quiet scale-unchecked scale-by-fp8 multiply-in-f32 convert-fp4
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
// @fires fp4-by-shifts interleave-rows multiply-in-f32 scale-unchecked
// @quiet scale-then-mask nan-in-scale multiply-in-bf16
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
// @quiet scale-after-dot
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
// @quiet decompose-scaled-dot transpose-scaled-dot
// @target sm100
!a = tensor<16x32xf8E4M3FN>
!b = tensor<32x16xf8E5M2>
!sa = tensor<16x1xi8>
!sb = tensor<16x1xi8>
!c = tensor<16x16xf32>
tt.func @native(%a: !a, %b: !b, %sa: !sa, %sb: !sb, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e4m3 rhs = e5m2 {fastMath = false} : !a, !sa * !b, !sb -> !c
  tt.return %d : !c
}

// -----
// bf16 is narrowed, so this holds only where f16 has the range.
// @fires convert-bf16
// @assume-range 1e-4:6e4
!a = tensor<16x32xbf16>
!b = tensor<32x16xf16>
!c = tensor<16x16xf32>
tt.func @bf16_by_f16(%a: !a, %b: !b, %c: !c) -> !c {
  %d = tt.dot_scaled %a, %b, %c lhs = bf16 rhs = fp16 {fastMath = false} : !a * !b -> !c
  tt.return %d : !c
}

// -----
// @fires scale-by-fp8
// @quiet scale-to-float
// @target sm90
!a = tensor<16x16xi8>
!b = tensor<32x16xbf16>
!sa = tensor<16x2xf8E4M3FN>
!c = tensor<16x16xf32>
tt.func @nvfp4(%a: !a, %b: !b, %sa: !sa, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
  tt.return %d : !c
}

// -----
// @fires scale-after-dot
// @target sm90
// @max-error 4e-3
// @assume-range 1e-15:1e15
!a = tensor<16x32xf8E4M3FN>
!b = tensor<32x16xf8E4M3FN>
!sa = tensor<16x1xi8>
!sb = tensor<16x1xi8>
!c = tensor<16x16xf32>
tt.func @one_scale_along_k(%a: !a, %b: !b, %sa: !sa, %sb: !sb, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e4m3 rhs = e4m3 {fastMath = false} : !a, !sa * !b, !sb -> !c
  tt.return %d : !c
}

// -----
// The store between the two loads must not be crossed, and the mask must be repeated too.
// @fires widen-scale-load
// @target sm90
!a = tensor<32x64xi8>
!b = tensor<128x16xbf16>
!sa = tensor<32x4xi8>
!at = tensor<32x4x!tt.ptr<i8>>
!c = tensor<32x16xf32>
tt.func @narrow_scales(%a: !a, %b: !b, %at: !at, %live: tensor<32x4xi1>, %new: !sa, %c: !c) -> !c {
  %one = arith.constant dense<127> : !sa
  %before = tt.load %at, %live, %one : !at
  tt.store %at, %new : !at
  %after = tt.load %at : !at
  %d = tt.dot_scaled %a scale %before, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
  %e = tt.dot_scaled %a scale %after, %b, %d lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
  tt.return %e : !c
}

// -----
// @fires permute-k share-words
// @target sm90
!a = tensor<16x32xi8>
!b = tensor<64x16xf8E4M3FN>
!s = tensor<16x2xi8>
!c = tensor<16x16xf32>
tt.func @fp4_by_fp8(%a: !a, %b: !b, %sa: !s, %sb: !s, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e2m1 rhs = e4m3 {fastMath = false} : !a, !s * !b, !s -> !c
  tt.return %d : !c
}

// -----
// A run of 32 holds two scales here, so its values cannot change places.
// @quiet permute-k
// @target sm90
!a = tensor<16x32xi8>
!b = tensor<64x16xbf16>
!sa = tensor<16x4xf8E4M3FN>
!c = tensor<16x16xf32>
tt.func @short_runs(%a: !a, %b: !b, %sa: !sa, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
  tt.return %d : !c
}
