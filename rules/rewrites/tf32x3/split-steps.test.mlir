// @fires zero-non-finite clamp-non-finite round-by-ptx round-to-even round-by-addition round-by-integers
// @rules tf32x3
// @target sm90
!t = tensor<16x16xf32>
tt.func @one_dot(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}
