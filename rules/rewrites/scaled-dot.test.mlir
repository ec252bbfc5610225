// @fires decompose-scaled-dot transpose-scaled-dot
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
!a = tensor<128x32xf8E4M3FN>
!b = tensor<32x16xf8E5M2>
!sa = tensor<128x1xi8>
!sb = tensor<16x1xi8>
!c = tensor<128x16xf32>
tt.func @native(%a: !a, %b: !b, %sa: !sa, %sb: !sb, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e4m3 rhs = e5m2 {fastMath = false} : !a, !sa * !b, !sb -> !c
  tt.return %d : !c
}

// -----
// sm100's scaled MMA needs 128 rows, so this one is lowered.
// @fires decompose-scaled-dot transpose-scaled-dot
// @target sm100
!a = tensor<16x32xf8E4M3FN>
!b = tensor<32x16xf8E5M2>
!sa = tensor<16x1xi8>
!sb = tensor<16x1xi8>
!c = tensor<16x16xf32>
tt.func @too_short(%a: !a, %b: !b, %sa: !sa, %sb: !sb, %c: !c) -> !c {
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %c lhs = e4m3 rhs = e5m2 {fastMath = false} : !a, !sa * !b, !sb -> !c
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
// @fires decompose-mixed-dot mixed-dot-in-f16
// @quiet decompose-scaled-dot
// @assume-range 1e-4:6e4
!a = tensor<16x32xbf16>
!b = tensor<32x16xf16>
!c = tensor<16x16xf32>
tt.func @bf16_by_f16(%a: !a, %b: !b, %c: !c) -> !c {
  %d = tt.dot_scaled %a, %b, %c lhs = bf16 rhs = fp16 {fastMath = false} : !a * !b -> !c
  tt.return %d : !c
}
