// @fires join-scales multiply-splats
// @fast-math
!tile = tensor<4x32xf32>
tt.func @scalars(%x: !tile, %s: f32, %t: f32) -> !tile {
  %a = tt.splat %s : f32 -> !tile
  %b = tt.splat %t : f32 -> !tile
  %y = arith.mulf %x, %a : !tile
  %z = arith.mulf %b, %y : !tile
  tt.return %z : !tile
}

// -----
// @fires multiply-constants
// @fast-math
!tile = tensor<4x32xf32>
tt.func @constants(%x: !tile) -> !tile {
  %a = arith.constant dense<0.3> : !tile
  %b = arith.constant dense<7.0> : !tile
  %y = arith.mulf %x, %a : !tile
  %z = arith.mulf %b, %y : !tile
  tt.return %z : !tile
}

// -----
// @fires multiply-splat-by-constant
// @fast-math
!tile = tensor<4x32xf32>
tt.func @scalar_and_constant(%x: !tile, %s: f32) -> !tile {
  %a = tt.splat %s : f32 -> !tile
  %b = arith.constant dense<7.0> : !tile
  %y = arith.mulf %x, %a : !tile
  %z = arith.mulf %b, %y : !tile
  tt.return %z : !tile
}

// -----
// @fires multiply-broadcasts
// @fast-math
!tile = tensor<4x32xf32>
!column = tensor<4x1xf32>
tt.func @rows(%x: !tile, %s: !column, %t: !column) -> !tile {
  %a = tt.broadcast %s : !column -> !tile
  %b = tt.broadcast %t : !column -> !tile
  %y = arith.mulf %x, %a : !tile
  %z = arith.mulf %b, %y : !tile
  tt.return %z : !tile
}

// -----
// @fires multiply-broadcast-by-splat
// @fast-math
!tile = tensor<4x32xf32>
!column = tensor<4x1xf32>
tt.func @rows_and_scalar(%x: !tile, %s: !column, %t: f32) -> !tile {
  %a = tt.broadcast %s : !column -> !tile
  %b = tt.splat %t : f32 -> !tile
  %y = arith.mulf %x, %a : !tile
  %z = arith.mulf %b, %y : !tile
  tt.return %z : !tile
}

// -----
// @fires multiply-broadcast-by-constant
// @fast-math
!tile = tensor<4x32xf32>
!column = tensor<4x1xf32>
tt.func @rows_and_constant(%x: !tile, %s: !column) -> !tile {
  %a = tt.broadcast %s : !column -> !tile
  %b = arith.constant dense<7.0> : !tile
  %y = arith.mulf %x, %a : !tile
  %z = arith.mulf %b, %y : !tile
  tt.return %z : !tile
}

// -----
// @fires scale-after-sum
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @row_means(%x: !tile) -> !rows {
  %share = arith.constant dense<0.03> : !tile
  %y = arith.mulf %x, %share : !tile
  %z = "tt.reduce"(%y) <{axis = 1 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.addf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (!tile) -> !rows
  tt.return %z : !rows
}

// -----
// @fires scale-after-row-sum
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>
tt.func @scaled_rows(%x: !tile, %s: !rows) -> !rows {
  %a_1 = tt.expand_dims %s {axis = 1 : i32} : !rows -> !column
  %a = tt.broadcast %a_1 : !column -> !tile
  %y = arith.mulf %x, %a : !tile
  %z = "tt.reduce"(%y) <{axis = 1 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.addf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (!tile) -> !rows
  tt.return %z : !rows
}

// -----
// @quiet scale-after-row-sum scale-after-sum
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>
tt.func @scale_along_the_sum(%x: !tile, %s: !rows) -> tensor<32xf32> {
  %a_1 = tt.expand_dims %s {axis = 1 : i32} : !rows -> !column
  %a = tt.broadcast %a_1 : !column -> !tile
  %y = arith.mulf %x, %a : !tile
  %z = "tt.reduce"(%y) <{axis = 0 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.addf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (!tile) -> tensor<32xf32>
  tt.return %z : tensor<32xf32>
}

// -----
// @fires scale-after-vector-sum scale-after-whole-sum
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @totals(%x: !tile, %s: f32, %v: !rows) -> (f32, f32) {
  %a = tt.splat %s : f32 -> !tile
  %y = arith.mulf %x, %a : !tile
  %flat = tt.reshape %y allow_reorder : !tile -> tensor<128xf32>
  %z = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.addf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (tensor<128xf32>) -> f32
  %b = tt.splat %s : f32 -> !rows
  %w = arith.mulf %v, %b : !rows
  %u = "tt.reduce"(%w) <{axis = 0 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.addf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (!rows) -> f32
  tt.return %z, %u : f32, f32
}

// -----
// @fires scale-after-max scale-after-mask
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @top_score(%x: !tile, %keep: tensor<4x32xi1>) -> !rows {
  %scale = arith.constant dense<0.3> : !tile
  %masked = arith.constant dense<0xFF800000> : !tile
  %y = arith.mulf %x, %scale : !tile
  %t = arith.select %keep, %y, %masked : tensor<4x32xi1>, !tile
  %z = "tt.reduce"(%t) <{axis = 1 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.maxnumf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (!tile) -> !rows
  tt.return %z : !rows
}

// -----
// @quiet scale-after-max
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @scale_of_either_sign(%x: !tile, %s: f32) -> !rows {
  %a = tt.splat %s : f32 -> !tile
  %y = arith.mulf %x, %a : !tile
  %z = "tt.reduce"(%y) <{axis = 1 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.maxnumf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (!tile) -> !rows
  tt.return %z : !rows
}

// -----
// @fires lhs-scale-after-dot rhs-scale-after-dot
tt.func @scaled(%A: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %B: !tt.ptr<i8> {tt.divisibility = 16 : i32},
    %C: !tt.ptr<f32> {tt.divisibility = 16 : i32},
    %s: f32, %t: f32) {
  %cst = arith.constant dense<0.000000e+00> : tensor<32x32xf32>
  %at = arith.constant dense<32> : tensor<32x1xi32>
  %at_0 = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
  %at_1 = tt.expand_dims %at_0 {axis = 1 : i32} : tensor<32xi32> -> tensor<32x1xi32>
  %at_2 = arith.muli %at_1, %at : tensor<32x1xi32>
  %at_3 = tt.expand_dims %at_0 {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
  %at_4 = tt.broadcast %at_2 : tensor<32x1xi32> -> tensor<32x32xi32>
  %at_5 = tt.broadcast %at_3 : tensor<1x32xi32> -> tensor<32x32xi32>
  %at_6 = arith.addi %at_4, %at_5 : tensor<32x32xi32>
  %0 = tt.splat %A : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
  %1 = tt.addptr %0, %at_6 : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
  %2 = tt.load %1 : tensor<32x32x!tt.ptr<f16>>
  %3 = arith.extf %2 : tensor<32x32xf16> to tensor<32x32xf32>
  %4 = tt.splat %s : f32 -> tensor<32x32xf32>
  %5 = arith.mulf %3, %4 : tensor<32x32xf32>
  %6 = arith.truncf %5 : tensor<32x32xf32> to tensor<32x32xf16>
  %7 = tt.splat %B : !tt.ptr<i8> -> tensor<32x32x!tt.ptr<i8>>
  %8 = tt.addptr %7, %at_6 : tensor<32x32x!tt.ptr<i8>>, tensor<32x32xi32>
  %9 = tt.load %8 : tensor<32x32x!tt.ptr<i8>>
  %10 = arith.sitofp %9 : tensor<32x32xi8> to tensor<32x32xf32>
  %11 = tt.splat %t : f32 -> tensor<32x32xf32>
  %12 = arith.mulf %10, %11 : tensor<32x32xf32>
  %13 = arith.truncf %12 : tensor<32x32xf32> to tensor<32x32xf16>
  %14 = tt.splat %C : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
  %15 = tt.addptr %14, %at_6 : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
  %16 = tt.trans %13 {order = array<i32: 1, 0>} : tensor<32x32xf16> -> tensor<32x32xf16>
  %17 = tt.dot %6, %16, %cst, inputPrecision = tf32 : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf32>
  tt.store %15, %17 : tensor<32x32x!tt.ptr<f32>>
  tt.return
}
