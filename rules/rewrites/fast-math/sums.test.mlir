// @fires sum-after-loop carry-total
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @matrix_vector(%x: !tile, %start: !rows) -> !rows {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %out = scf.for %i = %zero to %three step %one iter_args(%acc = %start) -> (!rows) : i32 {
    %trip = arith.sitofp %i : i32 to f32
    %shift = tt.splat %trip : f32 -> !tile
    %data = arith.addf %x, %shift : !tile
    %row = "tt.reduce"(%data) <{axis = 1 : i32}> ({
    ^bb0(%l: f32, %r: f32):
      %both = arith.addf %l, %r : f32
      tt.reduce.return %both : f32
    }) : (!tile) -> !rows
    %next = arith.addf %acc, %row : !rows
    scf.yield %next : !rows
  }
  tt.return %out : !rows
}

// -----
// @fires subtract-after-loop
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @residual(%x: !tile, %start: !rows) -> !rows {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %out = scf.for %i = %zero to %three step %one iter_args(%acc = %start) -> (!rows) : i32 {
    %trip = arith.sitofp %i : i32 to f32
    %shift = tt.splat %trip : f32 -> !tile
    %data = arith.addf %x, %shift : !tile
    %row = "tt.reduce"(%data) <{axis = 1 : i32}> ({
    ^bb0(%l: f32, %r: f32):
      %both = arith.addf %l, %r : f32
      tt.reduce.return %both : f32
    }) : (!tile) -> !rows
    %next = arith.subf %acc, %row : !rows
    scf.yield %next : !rows
  }
  tt.return %out : !rows
}

// -----
// @fires scaled-sum-after-loop
// @quiet scale-after-loop
// @fast-math
!tile = tensor<4x32xf32>
!rows = tensor<4xf32>
tt.func @group_scales(%x: !tile, %start: !rows) -> !rows {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %out = scf.for %i = %zero to %three step %one iter_args(%acc = %start) -> (!rows) : i32 {
    %trip = arith.sitofp %i : i32 to f32
    %shift = tt.splat %trip : f32 -> !tile
    %data = arith.addf %x, %shift : !tile
    %row = "tt.reduce"(%data) <{axis = 1 : i32}> ({
    ^bb0(%l: f32, %r: f32):
      %both = arith.addf %l, %r : f32
      tt.reduce.return %both : f32
    }) : (!tile) -> !rows
    %s = tt.splat %trip : f32 -> !rows
    %scaled = arith.mulf %row, %s : !rows
    %next = arith.addf %scaled, %acc : !rows
    scf.yield %next : !rows
  }
  tt.return %out : !rows
}

// -----
// @fires scale-after-loop total-in-dot
// @fast-math
!tile = tensor<4x32xf32>
tt.func @scaled_dots(%x: !tile, %start: !tile, %w: tensor<32x32xf32>, %s: f32) -> !tile {
  %a = tt.splat %s : f32 -> !tile
  %none = arith.constant dense<0.0> : !tile
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %out = scf.for %i = %zero to %three step %one iter_args(%acc = %start) -> (!tile) : i32 {
    %trip = arith.sitofp %i : i32 to f32
    %shift = tt.splat %trip : f32 -> !tile
    %data = arith.addf %x, %shift : !tile
    %part = tt.dot %data, %w, %none, inputPrecision = ieee : !tile * tensor<32x32xf32> -> !tile
    %scaled = arith.mulf %part, %a : !tile
    %next = arith.addf %acc, %scaled : !tile
    scf.yield %next : !tile
  }
  tt.return %out : !tile
}
