// @fires exp-as-exp2 negate-the-factor
// @fast-math
!tile = tensor<4x32xf32>
tt.func @falling(%x: !tile) -> !tile {
  %zero = arith.constant dense<0.0> : !tile
  %negated = arith.subf %zero, %x : !tile
  %y = math.exp %negated : !tile
  tt.return %y : !tile
}

// -----
// @quiet exp-as-exp2
!tile = tensor<4x32xf32>
tt.func @not_asked(%x: !tile) -> !tile {
  %y = math.exp %x : !tile
  tt.return %y : !tile
}

// -----
// @fires fold-exponent fold-into-scale fold-into-constant fold-into-infinity
// @fires fold-into-sum fold-into-difference fold-into-select fold-into-max
// @fires fold-into-row-max fold-into-new-axis fold-into-broadcast fold-into-carried
// @fires fold-into-result unfold-after-loop compare-folded
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>
tt.func @online_softmax(%x: !tile, %scale: f32, %keep: tensor<4x32xi1>) -> (!rows, !rows) {
  %lowest = arith.constant dense<0xFF800000> : !rows
  %masked = arith.constant dense<0xFF800000> : !tile
  %nothing = arith.constant dense<0.0> : !rows
  %bias = arith.constant dense<0.25> : !tile
  %scales = tt.splat %scale : f32 -> !tile
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %out:2 = scf.for %i = %zero to %three step %one iter_args(%m = %lowest, %d = %nothing) -> (!rows, !rows) : i32 {
    %trip = arith.sitofp %i : i32 to f32
    %shift = tt.splat %trip : f32 -> !tile
    %data = arith.addf %x, %shift : !tile
    %scaled = arith.mulf %data, %scales : !tile
    %biased = arith.addf %scaled, %bias : !tile
    %t = arith.select %keep, %biased, %masked : tensor<4x32xi1>, !tile
    %top = "tt.reduce"(%t) <{axis = 1 : i32}> ({
    ^bb0(%l: f32, %r: f32):
      %both = arith.maxnumf %l, %r : f32
      tt.reduce.return %both : f32
    }) : (!tile) -> !rows
    %highest = arith.maxnumf %m, %top : !rows
    %any = arith.cmpf ogt, %highest, %lowest : !rows
    %next = arith.select %any, %highest, %nothing : tensor<4xi1>, !rows
    %level_1 = tt.expand_dims %next {axis = 1 : i32} : !rows -> !column
    %level = tt.broadcast %level_1 : !column -> !tile
    %below = arith.subf %t, %level : !tile
    %p = math.exp %below : !tile
    %drop = arith.subf %m, %next : !rows
    %fade = math.exp %drop : !rows
    %faded = arith.mulf %d, %fade : !rows
    %row = "tt.reduce"(%p) <{axis = 1 : i32}> ({
    ^bb0(%l: f32, %r: f32):
      %both = arith.addf %l, %r : f32
      tt.reduce.return %both : f32
    }) : (!tile) -> !rows
    %sum = arith.addf %faded, %row : !rows
    scf.yield %next, %sum : !rows, !rows
  }
  tt.return %out#0, %out#1 : !rows, !rows
}

// -----
// @fires fold-into-whole-max fold-into-splat
// @fast-math
!tile = tensor<4x32xf32>
tt.func @softmax_with_no_axis(%x: !tile, %scale: f32) -> !tile {
  %scales = tt.splat %scale : f32 -> !tile
  %t = arith.mulf %x, %scales : !tile
  %flat = tt.reshape %t allow_reorder : !tile -> tensor<128xf32>
  %top = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
  ^bb0(%l: f32, %r: f32):
    %both = arith.maxnumf %l, %r : f32
    tt.reduce.return %both : f32
  }) : (tensor<128xf32>) -> f32
  %level = tt.splat %top : f32 -> !tile
  %below = arith.subf %t, %level : !tile
  %p = math.exp %below : !tile
  tt.return %p : !tile
}

// -----
// @fires fold-into-row
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>
tt.func @backward(%x: !tile, %scale: f32, %statistic: !rows) -> !tile {
  %scales = tt.splat %scale : f32 -> !tile
  %t = arith.mulf %x, %scales : !tile
  %level_1 = tt.expand_dims %statistic {axis = 1 : i32} : !rows -> !column
  %level = tt.broadcast %level_1 : !column -> !tile
  %below = arith.subf %t, %level : !tile
  %p = math.exp %below : !tile
  tt.return %p : !tile
}

// -----
// @quiet fold-into-constant fold-into-infinity fold-into-row
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
!column = tensor<4x1xf32>
tt.func @mask_that_would_overflow(%x: !tile, %scale: f32, %keep: tensor<4x32xi1>, %m: !rows) -> !tile {
  %masked = arith.constant dense<-3.40282347E+38> : !tile
  %scales = tt.splat %scale : f32 -> !tile
  %scaled = arith.mulf %x, %scales : !tile
  %t = arith.select %keep, %scaled, %masked : tensor<4x32xi1>, !tile
  %level_1 = tt.expand_dims %m {axis = 1 : i32} : !rows -> !column
  %level = tt.broadcast %level_1 : !column -> !tile
  %below = arith.subf %t, %level : !tile
  %p = math.exp %below : !tile
  tt.return %p : !tile
}
