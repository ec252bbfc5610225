// The store between the two loads must not be crossed, and the mask must be repeated too.
// @fires widen-scale-load
// @rules scaled-dot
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
