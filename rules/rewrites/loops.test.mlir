// A row is copied in tiles, of which only the last can be partial.
// @fires split-whole-tiles unroll-2-trips unroll-4-trips
// @quiet split-leading-tiles join-2-trips join-4-trips join-8-trips
tt.func @copy(%from: !tt.ptr<f32>, %to: !tt.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %lanes = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %ends = tt.splat %n : i32 -> tensor<4xi32>
  %sources = tt.splat %from : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
  %targets = tt.splat %to : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
  scf.for %k = %c0 to %n step %c4 : i32 {
    %starts = tt.splat %k : i32 -> tensor<4xi32>
    %at = arith.addi %starts, %lanes : tensor<4xi32>
    %inside = arith.cmpi slt, %at, %ends : tensor<4xi32>
    %p = tt.addptr %sources, %at : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    %x = tt.load %p, %inside : tensor<4x!tt.ptr<f32>>
    %q = tt.addptr %targets, %at : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    tt.store %q, %x, %inside : tensor<4x!tt.ptr<f32>>
  }
  tt.return
}

// -----
// A sliding window: positions before %first are filled with zeros.
// @fires split-leading-tiles
// @quiet split-whole-tiles
tt.func @window(%first: i32, %n: i32) -> tensor<4xi32> {
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %lanes = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %firsts = tt.splat %first : i32 -> tensor<4xi32>
  %sum = scf.for %k = %c0 to %n step %c4 iter_args(%so_far = %zeros) -> (tensor<4xi32>) : i32 {
    %starts = tt.splat %k : i32 -> tensor<4xi32>
    %at = arith.addi %starts, %lanes : tensor<4xi32>
    %outside = arith.cmpi slt, %at, %firsts : tensor<4xi32>
    %kept = arith.select %outside, %zeros, %at : tensor<4xi1>, tensor<4xi32>
    %next = arith.addi %so_far, %kept : tensor<4xi32>
    scf.yield %next : tensor<4xi32>
  }
  tt.return %sum : tensor<4xi32>
}

// -----
// A product whose lhs is addressed from the counter, and whose rhs through a carried pointer.
// @fires join-2-trips join-4-trips join-8-trips
tt.func @product(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %trips: i32) -> tensor<16x16xf32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %width = arith.constant dense<16> : tensor<16x1xi32>
  %tile = arith.constant dense<256> : tensor<16x16xi32>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %row = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %column = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %start = arith.muli %row, %width : tensor<16x1xi32>
  %starts = tt.broadcast %start : tensor<16x1xi32> -> tensor<16x16xi32>
  %columns = tt.broadcast %column : tensor<1x16xi32> -> tensor<16x16xi32>
  %offsets = arith.addi %starts, %columns : tensor<16x16xi32>
  %as = tt.splat %a : !tt.ptr<f16> -> tensor<16x16x!tt.ptr<f16>>
  %bs = tt.splat %b : !tt.ptr<f16> -> tensor<16x16x!tt.ptr<f16>>
  %first = tt.addptr %bs, %offsets : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
  %result:2 = scf.for %k = %c0 to %trips step %c1 iter_args(%acc = %zeros, %q = %first)
      -> (tensor<16x16xf32>, tensor<16x16x!tt.ptr<f16>>) : i32 {
    %depth = arith.muli %k, %c16 : i32
    %depths = tt.splat %depth : i32 -> tensor<16x16xi32>
    %at = arith.addi %offsets, %depths : tensor<16x16xi32>
    %p = tt.addptr %as, %at : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
    %x = tt.load %p : tensor<16x16x!tt.ptr<f16>>
    %y = tt.load %q : tensor<16x16x!tt.ptr<f16>>
    %sum = tt.dot %x, %y, %acc : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
    %next = tt.addptr %q, %tile : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
    scf.yield %sum, %next : tensor<16x16xf32>, tensor<16x16x!tt.ptr<f16>>
  }
  tt.return %result#0 : tensor<16x16xf32>
}

// -----
// Each trip overwrites what the next one loads, so the loads cannot move.
// @quiet join-2-trips unroll-2-trips
tt.func @feeds_itself(%p: tensor<16x16x!tt.ptr<f32>>, %trips: i32) -> tensor<16x16xf32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %result = scf.for %k = %c0 to %trips step %c1 iter_args(%acc = %zeros) -> (tensor<16x16xf32>) : i32 {
    %x = tt.load %p : tensor<16x16x!tt.ptr<f32>>
    %sum = tt.dot %x, %x, %acc : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
    tt.store %p, %sum : tensor<16x16x!tt.ptr<f32>>
    scf.yield %sum : tensor<16x16xf32>
  }
  tt.return %result : tensor<16x16xf32>
}

// -----
// One scale for each group of rows and of columns, whose sizes are arguments.
// @fires version-divisor version-uniform-index
tt.func @scales(%table: !tt.ptr<f32>, %group_k: i32, %group_n: i32, %trips: i32) -> tensor<4xf32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %columns = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %sizes = tt.splat %group_n : i32 -> tensor<4xi32>
  %groups = arith.divsi %columns, %sizes : tensor<4xi32>
  %tables = tt.splat %table : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
  %row = tt.addptr %tables, %groups : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
  %sum = scf.for %k = %c0 to %trips step %c1 iter_args(%so_far = %zeros) -> (tensor<4xf32>) : i32 {
    %depth = arith.muli %k, %c64 : i32
    %group = arith.divsi %depth, %group_k : i32
    %offset = tt.splat %group : i32 -> tensor<4xi32>
    %p = tt.addptr %row, %offset : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    %x = tt.load %p : tensor<4x!tt.ptr<f32>>
    %next = arith.addf %so_far, %x : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  tt.return %sum : tensor<4xf32>
}

// -----
// Every trip takes the same branch.
// @fires version-flag
tt.func @flagged(%x: i32, %doubles: i1, %trips: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %result = scf.for %k = %c0 to %trips step %c1 iter_args(%so_far = %x) -> (i32) : i32 {
    %next = scf.if %doubles -> (i32) {
      %twice = arith.addi %so_far, %so_far : i32
      scf.yield %twice : i32
    } else {
      %more = arith.addi %so_far, %k : i32
      scf.yield %more : i32
    }
    scf.yield %next : i32
  }
  tt.return %result : i32
}

// -----
// Here the branch depends on the trip.
// @quiet version-flag
tt.func @alternating(%x: i32, %trips: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %result = scf.for %k = %c0 to %trips step %c1 iter_args(%so_far = %x) -> (i32) : i32 {
    %doubles = arith.trunci %k : i32 to i1
    %next = scf.if %doubles -> (i32) {
      %twice = arith.addi %so_far, %so_far : i32
      scf.yield %twice : i32
    } else {
      %more = arith.addi %so_far, %k : i32
      scf.yield %more : i32
    }
    scf.yield %next : i32
  }
  tt.return %result : i32
}

// -----
// Eight columns share a word, provided that the first column has not wrapped around.
// @fires version-sign
tt.func @packed(%words: !tt.ptr<i32>, %tile: i32, %trips: i32) -> tensor<16xi32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %zeros = arith.constant dense<0> : tensor<16xi32>
  %eight = arith.constant dense<8> : tensor<16xi32>
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %first = arith.muli %tile, %c16 : i32
  %firsts = tt.splat %first : i32 -> tensor<16xi32>
  %columns = arith.addi %firsts, %lanes : tensor<16xi32>
  %word = arith.divsi %columns, %eight : tensor<16xi32>
  %base = tt.splat %words : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>>
  %row = tt.addptr %base, %word : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
  %result:2 = scf.for %k = %c0 to %trips step %c1 iter_args(%so_far = %zeros, %p = %row)
      -> (tensor<16xi32>, tensor<16x!tt.ptr<i32>>) : i32 {
    %x = tt.load %p : tensor<16x!tt.ptr<i32>>
    %sum = arith.addi %so_far, %x : tensor<16xi32>
    %next = tt.addptr %p, %eight : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
    scf.yield %sum, %next : tensor<16xi32>, tensor<16x!tt.ptr<i32>>
  }
  tt.return %result#0 : tensor<16xi32>
}

// -----
// A first column that cannot be negative needs no test.
// @quiet version-sign
tt.func @packed_near(%words: !tt.ptr<i32>, %tile: i32, %trips: i32) -> tensor<16xi32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %zeros = arith.constant dense<0> : tensor<16xi32>
  %eight = arith.constant dense<8> : tensor<16xi32>
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %low = arith.andi %tile, %c1 : i32
  %first = arith.muli %low, %c16 : i32
  %firsts = tt.splat %first : i32 -> tensor<16xi32>
  %columns = arith.addi %firsts, %lanes : tensor<16xi32>
  %word = arith.divsi %columns, %eight : tensor<16xi32>
  %base = tt.splat %words : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>>
  %row = tt.addptr %base, %word : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
  %result:2 = scf.for %k = %c0 to %trips step %c1 iter_args(%so_far = %zeros, %p = %row)
      -> (tensor<16xi32>, tensor<16x!tt.ptr<i32>>) : i32 {
    %x = tt.load %p : tensor<16x!tt.ptr<i32>>
    %sum = arith.addi %so_far, %x : tensor<16xi32>
    %next = tt.addptr %p, %eight : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
    scf.yield %sum, %next : tensor<16xi32>, tensor<16x!tt.ptr<i32>>
  }
  tt.return %result#0 : tensor<16xi32>
}

// -----
// Here each trip loads its own first column, so no test before the loop can know its sign.
// @quiet version-sign
tt.func @scattered(%words: !tt.ptr<i32>, %tiles: !tt.ptr<i32>, %trips: i32) -> tensor<16xi32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %zeros = arith.constant dense<0> : tensor<16xi32>
  %eight = arith.constant dense<8> : tensor<16xi32>
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %base = tt.splat %words : !tt.ptr<i32> -> tensor<16x!tt.ptr<i32>>
  %result = scf.for %k = %c0 to %trips step %c1 iter_args(%so_far = %zeros) -> (tensor<16xi32>) : i32 {
    %at = tt.addptr %tiles, %k : !tt.ptr<i32>, i32
    %tile = tt.load %at : !tt.ptr<i32>
    %first = arith.muli %tile, %c16 : i32
    %firsts = tt.splat %first : i32 -> tensor<16xi32>
    %columns = arith.addi %firsts, %lanes : tensor<16xi32>
    %word = arith.divsi %columns, %eight : tensor<16xi32>
    %p = tt.addptr %base, %word : tensor<16x!tt.ptr<i32>>, tensor<16xi32>
    %x = tt.load %p : tensor<16x!tt.ptr<i32>>
    %sum = arith.addi %so_far, %x : tensor<16xi32>
    scf.yield %sum : tensor<16xi32>
  }
  tt.return %result : tensor<16xi32>
}

// -----
// On Blackwell, Triton would refill an operand that one of the unrolled dots has yet to read.
// @target sm100
// @quiet unroll-2-trips unroll-4-trips
tt.func @unrolled_dots(%p: tensor<64x64x!tt.ptr<f16>>, %trips: i32) -> tensor<64x64xf32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %result = scf.for %k = %c0 to %trips step %c1 iter_args(%acc = %zeros) -> (tensor<64x64xf32>) : i32 {
    %offsets = tt.splat %k : i32 -> tensor<64x64xi32>
    %at = tt.addptr %p, %offsets : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %x = tt.load %at : tensor<64x64x!tt.ptr<f16>>
    %sum = tt.dot %x, %x, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
    scf.yield %sum : tensor<64x64xf32>
  }
  tt.return %result : tensor<64x64xf32>
}
