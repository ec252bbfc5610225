// @fires interleave-columns spread-scale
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
// @fires interleave-rows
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
