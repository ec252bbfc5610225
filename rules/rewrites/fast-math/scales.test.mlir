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
