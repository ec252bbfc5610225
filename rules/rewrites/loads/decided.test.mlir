// A loop over whole tiles needs no mask: K is a multiple of 16, and so is each tile's start.
// @rules loads
// @fires decided-value decided-and decided-or decided-select-true decided-select-false
!i = tensor<16xi32>
!b = tensor<16xi1>
tt.func @whole_tiles(%K: i32 {tt.divisibility = 16 : i32}, %wanted: !b, %x: !i) -> !i {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %bound = tt.splat %K : i32 -> !i
  %sum = scf.for %start = %c0 to %K step %c16 iter_args(%total = %x) -> (!i) : i32 {
    %tile = tt.splat %start : i32 -> !i
    %k = arith.addi %tile, %lane : !i
    %inside = arith.cmpi slt, %k, %bound : !i
    %zero = arith.constant dense<0> : !i
    %before = arith.cmpi slt, %k, %zero : !i
    %both = arith.andi %inside, %wanted : !b
    %either = arith.ori %both, %before : !b
    %a = arith.select %either, %k, %total : !b, !i
    %b = arith.select %inside, %a, %x : !b, !i
    %c = arith.select %before, %x, %b : !b, !i
    %counted = arith.extui %inside : !b to !i
    %next = arith.addi %c, %counted : !i
    scf.yield %next : !i
  }
  tt.return %sum : !i
}

// -----
// The last tile may pass K, if nothing says what divides it.
// @rules loads
// @quiet decided-value decided-select-true
!i = tensor<16xi32>
tt.func @ragged(%K: i32 {tt.divisibility = 8 : i32}, %x: !i) -> !i {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %bound = tt.splat %K : i32 -> !i
  %sum = scf.for %start = %c0 to %K step %c16 iter_args(%total = %x) -> (!i) : i32 {
    %tile = tt.splat %start : i32 -> !i
    %k = arith.addi %tile, %lane : !i
    %inside = arith.cmpi slt, %k, %bound : !i
    %next = arith.select %inside, %k, %total : tensor<16xi1>, !i
    scf.yield %next : !i
  }
  tt.return %sum : !i
}

// -----
// @rules loads
// @fires decided-remainder decided-remainder-below-bound
!i = tensor<16xi32>
tt.func @remainders(%n: i32) -> (!i, i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %rows = arith.constant dense<24> : !i
  %wrapped = arith.remsi %lane, %rows : !i
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%total = %c0) -> (i32) : i32 {
    %same = arith.remsi %i, %n : i32
    %next = arith.addi %total, %same : i32
    scf.yield %next : i32
  }
  tt.return %wrapped, %sum : !i, i32
}

// -----
// @rules loads
// @fires quotient-of-tile remainder-of-lane
!i = tensor<16xi32>
tt.func @groups(%byte: i8) -> (!i, !i) {
  %c16 = arith.constant 16 : i32
  %trip = arith.extui %byte : i8 to i32
  %start = arith.muli %trip, %c16 : i32
  %tile = tt.splat %start : i32 -> !i
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %k = arith.addi %tile, %lane : !i
  %size = arith.constant dense<48> : !i
  %eight = arith.constant dense<8> : !i
  %group = arith.divsi %k, %size : !i
  %field = arith.remsi %k, %eight : !i
  tt.return %group, %field : !i, !i
}

// -----
// A tile that may start below zero is left alone: -16 / 16 is -1, and -15 / 16 is 0.
// @rules loads
// @quiet quotient-of-tile remainder-of-lane decided-remainder
!i = tensor<16xi32>
tt.func @any_sign(%trip: i32) -> (!i, !i) {
  %c16 = arith.constant 16 : i32
  %start = arith.muli %trip, %c16 : i32
  %tile = tt.splat %start : i32 -> !i
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %k = arith.addi %tile, %lane : !i
  %size = arith.constant dense<16> : !i
  %group = arith.divsi %k, %size : !i
  %field = arith.remsi %k, %size : !i
  tt.return %group, %field : !i, !i
}
