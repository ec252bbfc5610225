// @fires deal-by-transposing carry-dealt deal-after-loop
// @rules dots,cleanup
// @target sm90
!t = tensor<64x16xf32>
tt.func @in_a_loop(%a: !t, %b_p: !tt.ptr<f32>) -> !t {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %none = arith.constant dense<0.0> : !t
  %b_i = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %b_o = tt.reshape %b_i : tensor<256xi32> -> tensor<16x16xi32>
  %b_s = tt.splat %b_p : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
  %b_at = tt.addptr %b_s, %b_o : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %b = tt.load %b_at : tensor<16x16x!tt.ptr<f32>>
  %r = scf.for %i = %zero to %three step %one iter_args(%sum = %none) -> (!t) : i32 {
    %d = tt.dot %a, %b, %sum, inputPrecision = tf32 : !t * tensor<16x16xf32> -> !t
    scf.yield %d : !t
  }
  tt.return %r : !t
}

// -----
// @fires deal-constant
// @rules dots
// @target sm90
!t = tensor<64x16xf32>
tt.func @from_zero(%a: !t, %b_p: !tt.ptr<f32>) -> !t {
  %none = arith.constant dense<0.0> : !t
  %b_i = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %b_o = tt.reshape %b_i : tensor<256xi32> -> tensor<16x16xi32>
  %b_s = tt.splat %b_p : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
  %b_at = tt.addptr %b_s, %b_o : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %b = tt.load %b_at : tensor<16x16x!tt.ptr<f32>>
  %d = tt.dot %a, %b, %none, inputPrecision = tf32 : !t * tensor<16x16xf32> -> !t
  tt.return %d : !t
}
