// @fires convert-once
// @quiet convert-to-same convert-splat convert-constant
#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#two = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!one = tensor<512xf32, #one>
!two = tensor<512xf32, #two>
!four = tensor<512xf32, #four>
module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @through_a_third(%x: !one) -> !four {
    %y = ttg.convert_layout %x : !one -> !two
    %z = ttg.convert_layout %y : !two -> !four
    tt.return %z : !four
  }
}

// -----
// @fires convert-to-same convert-splat convert-constant
#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#two = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!one = tensor<512xf32, #one>
!two = tensor<512xf32, #two>
module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func @needless(%x: !one, %s: f32) -> (!one, !two, !two) {
    %same = ttg.convert_layout %x : !one -> !one
    %splat = tt.splat %s : f32 -> !one
    %moved = ttg.convert_layout %splat : !one -> !two
    %half = arith.constant dense<0.5> : !one
    %also = ttg.convert_layout %half : !one -> !two
    tt.return %same, %moved, %also : !one, !two, !two
  }
}

// -----
// @fires transpose-identity transpose-twice
!wide = tensor<4x8xf32>
!tall = tensor<8x4xf32>
tt.func @undone(%x: !wide) -> (!wide, !wide) {
  %same = tt.trans %x {order = array<i32: 0, 1>} : !wide -> !wide
  %once = tt.trans %x {order = array<i32: 1, 0>} : !wide -> !tall
  %twice = tt.trans %once {order = array<i32: 1, 0>} : !tall -> !wide
  tt.return %same, %twice : !wide, !wide
}

// -----
// @quiet transpose-identity transpose-twice
!cube = tensor<4x4x4xf32>
tt.func @rotated_twice(%x: !cube) -> !cube {
  %once = tt.trans %x {order = array<i32: 1, 2, 0>} : !cube -> !cube
  %twice = tt.trans %once {order = array<i32: 1, 2, 0>} : !cube -> !cube
  tt.return %twice : !cube
}

// -----
// @fires carry-transposed transpose-after-loop
!wide = tensor<4x8xf32>
!tall = tensor<8x4xf32>
tt.func @transposed_each_trip(%x: !wide, %y: !tall, %n: i32) -> !wide {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %x) -> (!wide) : i32 {
    %view = tt.trans %acc {order = array<i32: 1, 0>} : !wide -> !tall
    %more = arith.addf %view, %y : !tall
    %back = tt.trans %more {order = array<i32: 1, 0>} : !tall -> !wide
    scf.yield %back : !wide
  }
  tt.return %sum : !wide
}

// -----
// @fires reshape-splat reshape-constant
!wide = tensor<4x8xf32>
!tall = tensor<8x4xf32>
tt.func @uniform(%s: f32) -> (!tall, !wide) {
  %splat = tt.splat %s : f32 -> !wide
  %turned = tt.trans %splat {order = array<i32: 1, 0>} : !wide -> !tall
  %row = arith.constant dense<0.5> : tensor<1x8xf32>
  %rows = tt.broadcast %row : tensor<1x8xf32> -> !wide
  tt.return %turned, %rows : !tall, !wide
}
