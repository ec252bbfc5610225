// @fires multiply-by-reciprocal reciprocal-by-division reciprocal-of-broadcast reciprocal-of-new-axis
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>
tt.func @normalize_rows(%x: !tile, %sums: !rows) -> !tile {
  %divisor_1 = tt.expand_dims %sums {axis = 1 : i32} : !rows -> !column
  %divisor = tt.broadcast %divisor_1 : !column -> !tile
  %y = arith.divf %x, %divisor : !tile
  tt.return %y : !tile
}

// -----
// @fires reciprocal-of-splat reciprocal-of-root reciprocal-of-constant
// @fast-math
!tile = tensor<4x32xf32>
tt.func @standardize(%x: !tile, %variance: f32) -> !tile {
  %deviation = math.sqrt %variance : f32
  %divisor = tt.splat %deviation : f32 -> !tile
  %three = arith.constant dense<3.0> : !tile
  %y = arith.divf %x, %divisor : !tile
  %z = arith.divf %y, %three : !tile
  tt.return %z : !tile
}

// -----
// @quiet multiply-by-reciprocal
// @fast-math
tt.func @too_little_range(%x: tensor<32xf16>, %y: tensor<32xf16>) -> tensor<32xf16> {
  %z = arith.divf %x, %y : tensor<32xf16>
  tt.return %z : tensor<32xf16>
}
