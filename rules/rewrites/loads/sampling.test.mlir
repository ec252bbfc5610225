// An index that goes through every elementwise op.
// @rules loads
// @fires every-constant every-splat every-arange every-addptr every-cmpi every-select every-hinted
// @fires every-addi every-subi every-muli every-divsi every-divui every-remsi every-remui every-andi every-ori
// @fires every-xori every-shli every-shrsi every-shrui every-minsi every-maxsi
// @fires every-extsi every-extui every-trunci every-bitcast
!i = tensor<8xi32>
!p = tensor<8x!tt.ptr<i8>>
tt.func @winding(%words: !tt.ptr<i32>, %seed: i32) -> tensor<8xi8> {
  %k = tt.make_range {start = 0 : i32, end = 8 : i32} : !i
  %two = arith.constant dense<2> : !i
  %six = arith.constant dense<6> : !i
  %most = arith.constant dense<61> : !i
  %s = tt.splat %seed : i32 -> !i
  %0 = arith.divsi %k, %six : !i
  %1 = arith.addi %0, %s {tt.constancy = dense<2> : tensor<1xi32>} : !i
  %2 = arith.muli %1, %most : !i
  %3 = arith.subi %2, %0 : !i
  %4 = arith.shli %3, %two : !i
  %5 = arith.xori %4, %1 : !i
  %6 = arith.shrsi %5, %two : !i
  %7 = arith.divui %6, %six : !i
  %8 = arith.remui %7, %most : !i
  %9 = arith.shrui %5, %six : !i
  %10 = arith.remsi %9, %most : !i
  %11 = arith.cmpi slt, %8, %10 : !i
  %12 = arith.minsi %8, %six : !i
  %13 = arith.maxsi %10, %six : !i
  %14 = arith.select %11, %12, %13 : tensor<8xi1>, !i
  %15 = arith.andi %5, %six : !i
  %16 = arith.ori %14, %15 : !i
  %17 = arith.trunci %16 : !i to tensor<8xi8>
  %18 = arith.extui %17 : tensor<8xi8> to !i
  %19 = arith.extsi %18 : !i to tensor<8xi64>
  %base = tt.splat %words : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %word = tt.addptr %base, %19 : tensor<8x!tt.ptr<i32>>, tensor<8xi64>
  %at = tt.bitcast %word : tensor<8x!tt.ptr<i32>> -> !p
  %x = tt.load %at : !p
  tt.return %x : tensor<8xi8>
}

// -----
// Pointers that a loop carries, and that a load uses after it.
// @rules loads
// @fires every-carried every-final every-transpose every-broadcast every-filled-axis
// @fires every-before-new-axis every-after-new-axis
!i = tensor<4x4xi32>
!p = tensor<4x4x!tt.ptr<i32>>
tt.func @carried(%words: !tt.ptr<i32>, %trips: i32) -> (!i, !i) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0> : !i
  %step = arith.constant dense<16> : !i
  %two = arith.constant dense<2> : tensor<4xi32>
  %k = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %word = arith.divsi %k, %two : tensor<4xi32>
  %column = tt.expand_dims %word {axis = 1 : i32} : tensor<4xi32> -> tensor<4x1xi32>
  %row = tt.expand_dims %word {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
  %down = tt.broadcast %column : tensor<4x1xi32> -> !i
  %across = tt.broadcast %row : tensor<1x4xi32> -> !i
  %turned = tt.trans %across {order = array<i32: 1, 0>} : !i -> !i
  %offset = arith.addi %down, %turned : !i
  %base = tt.splat %words : !tt.ptr<i32> -> !p
  %first = tt.addptr %base, %offset : !p, !i
  %end:2 = scf.for %trip = %c0 to %trips step %c1 iter_args(%at = %first, %total = %zero) -> (!p, !i) : i32 {
    %x = tt.load %at : !p
    %sum = arith.addi %total, %x : !i
    %next = tt.addptr %at, %step : !p, !i
    scf.yield %next, %sum : !p, !i
  }
  %last = tt.load %end#0 : !p
  tt.return %end#1, %last : !i, !i
}

// -----
// @rules loads
// @fires broadcast-to-same
tt.func @needless(%x: tensor<4x1xi32>) -> tensor<4x1xi32> {
  %same = tt.broadcast %x : tensor<4x1xi32> -> tensor<4x1xi32>
  tt.return %same : tensor<4x1xi32>
}

// -----
// The word's index becomes a range again, through all that its division was written over.
// @rules loads
// @fires every-quotient over-by-shift over-product over-sum over-remainder over-splat over-extsi
// @fires over-new-axis over-broadcast
!i = tensor<8xi32>
!w = tensor<8x2xi64>
!p = tensor<8x2x!tt.ptr<i8>>
tt.func @words(%bytes: !tt.ptr<i8>, %small: i8) -> tensor<8x2xi8> {
  %c8 = arith.constant 8 : i32
  %trip = arith.extui %small : i8 to i32
  %start = arith.muli %trip, %c8 : i32
  %tile = tt.splat %start : i32 -> !i
  %lane = tt.make_range {start = 0 : i32, end = 8 : i32} : !i
  %k = arith.addi %tile, %lane : !i
  %size = arith.constant dense<24> : !i
  %wrapped = arith.remsi %k, %size : !i
  %wide = arith.extsi %wrapped : !i to tensor<8xi64>
  %column = tt.expand_dims %wide {axis = 1 : i32} : tensor<8xi64> -> tensor<8x1xi64>
  %both = tt.broadcast %column : tensor<8x1xi64> -> !w
  %two = arith.constant dense<2> : !w
  %word = arith.divsi %both, %two : !w
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %at = tt.addptr %base, %word : !p, !w
  %x = tt.load %at : !p
  tt.return %x : tensor<8x2xi8>
}

// -----
// An index that a loop carries, and a shift that depends on whether it is odd.
// @rules loads
// @fires over-carried every-arange-from every-decided
!i = tensor<8xi32>
!p = tensor<8x!tt.ptr<i32>>
tt.func @counted(%words: !tt.ptr<i32>) -> !i {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %one = arith.constant dense<1> : !i
  %four = arith.constant dense<4> : !i
  %eight = arith.constant dense<8> : !i
  %lane = tt.make_range {start = 0 : i32, end = 8 : i32} : !i
  %base = tt.splat %words : !tt.ptr<i32> -> !p
  %end:2 = scf.for %trip = %c0 to %c3 step %c1 iter_args(%k = %lane, %total = %one) -> (!i, !i) : i32 {
    %word = arith.shrsi %k, %one : !i
    %at = tt.addptr %base, %word : !p, !i
    %packed = tt.load %at : !p
    %odd = arith.andi %lane, %one : !i
    %by = arith.shli %odd, %four : !i
    %half = arith.shrsi %packed, %by : !i
    %sum = arith.addi %total, %half : !i
    %next = arith.addi %k, %eight : !i
    scf.yield %next, %sum : !i, !i
  }
  tt.return %end#1 : !i
}

// -----
// Two trips of a loop, joined: each reads four bytes twice over, and the second lies 64 bytes on.
// @rules loads
// @fires every-block-number
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<i8>>
tt.func @joined(%bytes: !tt.ptr<i8>) -> tensor<16xi8> {
  %k = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %two = arith.constant dense<2> : !i
  %eight = arith.constant dense<8> : !i
  %stride = arith.constant dense<64> : !i
  %trip = arith.divui %k, %eight : !i
  %within = arith.remui %k, %eight : !i
  %byte = arith.divsi %within, %two : !i
  %start = arith.muli %trip, %stride : !i
  %at = arith.addi %start, %byte : !i
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %p = tt.addptr %base, %at : !p, !i
  %x = tt.load %p : !p
  tt.return %x : tensor<16xi8>
}

// -----
// Masks that end at a whole word.
// @rules loads
// @fires every-bound over-constant
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<i8>>
tt.func @masked(%bytes: !tt.ptr<i8>, %K: i32 {tt.divisibility = 4 : i32}) -> tensor<16xi8> {
  %k = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %two = arith.constant dense<2> : !i
  %most = arith.constant dense<12> : !i
  %zero = arith.constant dense<0> : tensor<16xi8>
  %bound = tt.splat %K : i32 -> !i
  %inside = arith.cmpi slt, %k, %bound : !i
  %few = arith.cmpi sgt, %most, %k : !i
  %mask = arith.andi %inside, %few : tensor<16xi1>
  %word = arith.divsi %k, %two : !i
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %at = tt.addptr %base, %word : !p, !i
  %x = tt.load %at, %mask, %zero : !p
  tt.return %x : tensor<16xi8>
}

// -----
// A flag picks one of two tensors of addresses.
// @rules loads
// @fires every-choice
!i = tensor<8xi32>
!p = tensor<8x!tt.ptr<i8>>
tt.func @either(%bytes: !tt.ptr<i8>, %flag: i1) -> tensor<8xi8> {
  %k = tt.make_range {start = 0 : i32, end = 8 : i32} : !i
  %two = arith.constant dense<2> : !i
  %pairs = arith.divsi %k, %two : !i
  %fours = arith.shrsi %k, %two : !i
  %word = arith.select %flag, %pairs, %fours : !i
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %at = tt.addptr %base, %word : !p, !i
  %x = tt.load %at : !p
  tt.return %x : tensor<8xi8>
}

// -----
// A load with no mask, of one word for a whole tile.
// @rules loads
// @fires every-absent
!p = tensor<4096x!tt.ptr<i32>>
tt.func @unmasked(%word: !tt.ptr<i32>) -> tensor<4096xi32> {
  %at = tt.splat %word : !tt.ptr<i32> -> !p
  %x = tt.load %at : !p
  tt.return %x : tensor<4096xi32>
}
