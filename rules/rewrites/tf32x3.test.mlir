// @fires split-tf32x3 transpose-tf32x3
// @quiet split-without-sum tf32x3-as-ieee bf16x3 bf16x6 fp16x3
// @target sm90
!t = tensor<16x16xf32>
tt.func @one_dot(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// @quiet split-tf32x3 transpose-tf32x3
!t = tensor<16x16xf32>
tt.func @plain_tf32(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// @fires tf32x3-as-ieee
// @target gfx950
!t = tensor<16x16xf32>
tt.func @no_tf32_cores(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// @fires bf16x3
// @max-error 4.7e-5
// @assume-range 1e-35:3.38e38
!t = tensor<16x16xf32>
tt.func @sixteen_bits(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// @fires bf16x6
// @max-error 2.4e-7
// @assume-range 1e-32:3.38e38
!t = tensor<16x16xf32>
tt.func @all_bits(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// @fires fp16x3
// @max-error 7.5e-7
// @assume-range 6e-5:65504
!t = tensor<16x16xf32>
tt.func @in_the_range_of_f16(%a: !t, %b: !t, %c: !t) -> !t {
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// @fires split-without-sum
!t = tensor<16x16xf32>
tt.func @from_zero(%a: !t, %b: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %d = tt.dot %a, %b, %zero, inputPrecision = tf32x3 : !t * !t -> !t
  tt.return %d : !t
}

// -----
// One lhs is loaded and the other is a dot's result, so K is put in each of its two orders.
// @fires reorder-tf32x3
!a = tensor<16x32xf32>
!b = tensor<32x32xf32>
tt.func @rhs_along_n(%pa: tensor<16x32x!tt.ptr<f32>>, %pb: tensor<32x32x!tt.ptr<f32>>, %c: !a) -> !a {
  %a = tt.load %pa : tensor<16x32x!tt.ptr<f32>>
  %b = tt.load %pb : tensor<32x32x!tt.ptr<f32>>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : !a * !b -> !a
  %e = tt.dot %d, %b, %c, inputPrecision = tf32x3 : !a * !b -> !a
  tt.return %e : !a
}
