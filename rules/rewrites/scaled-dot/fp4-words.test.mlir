// @fires permute-k share-words
// @rules scaled-dot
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
// @rules scaled-dot
// @target sm90
!a = tensor<16x32xi8>
!b = tensor<64x16xbf16>
!sa = tensor<16x4xf8E4M3FN>
!c = tensor<16x16xf32>
tt.func @short_runs(%a: !a, %b: !b, %sa: !sa, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b, %c lhs = e2m1 rhs = bf16 {fastMath = false} : !a, !sa * !b -> !c
  tt.return %d : !c
}

// -----
// RDNA's bf16 multiply flushes subnormals.
// @quiet share-words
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
