// @fires unscaled scale-then-mask nan-in-scale scale-to-float scale-byte-to-nan multiply-in-bf16
// @quiet scale-by-wide-float scale-unchecked scale-by-fp8 multiply-in-f32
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
// @fires multiply-in-f32 scale-unchecked
// @quiet scale-then-mask nan-in-scale multiply-in-bf16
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
// @fires scale-by-fp8
// @quiet scale-to-float
// @rules scaled-dot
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
// RDNA's bf16 multiply flushes subnormals.
// @fires multiply-in-f32
// @quiet multiply-in-bf16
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

// -----
// @fires scale-by-wide-float
// @quiet scale-to-float scale-by-fp8
// @rules scaled-dot
// @target sm90
!a = tensor<16x32xf8E4M3FN>
!b = tensor<32x16xf8E4M3FN>
!sa = tensor<16x1xf32>
!sb = tensor<16x1xf16>
!c = tensor<16x16xf32>
tt.func @float_scales(%a: !a, %b: !b, %sa: !sa, %sb: !sb, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e4m3 rhs = e4m3 {fastMath = false} : !a, !sa * !b, !sb -> !c
  tt.return %d : !c
}
