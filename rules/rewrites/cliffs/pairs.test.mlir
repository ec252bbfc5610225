// @picks merge-loaded-pairs merge-stored-pairs
// @fires fill-arange fill-twice fill-offset weave-absent
tt.func @swapped(%X: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %Y: !tt.ptr<i32> {tt.divisibility = 16 : i32}) {
  %cst = arith.constant dense<1> : tensor<512xi32>
  %at = arith.constant dense<2> : tensor<512xi32>
  %at_0 = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32>
  %at_1 = arith.muli %at_0, %at : tensor<512xi32>
  %0 = tt.splat %X : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %1 = tt.addptr %0, %at_1 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %2 = tt.load %1 : tensor<512x!tt.ptr<i32>>
  %3 = tt.addptr %1, %cst : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %4 = tt.load %3 : tensor<512x!tt.ptr<i32>>
  %5 = tt.splat %Y : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %6 = tt.addptr %5, %at_1 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  tt.store %6, %4 : tensor<512x!tt.ptr<i32>>
  %7 = tt.addptr %6, %cst : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  tt.store %7, %2 : tensor<512x!tt.ptr<i32>>
  tt.return
}

// -----
// @fires fill-base fill-extension fill-broadcast fill-after-new-axis fill-extended-new-axis fill-small-extension
// @fires weave-steady weave-and weave-broadcast weave-bound
tt.func @rows(%X: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %n: i32 {tt.divisibility = 16 : i32},
    %m: i32) {
  %cst = arith.constant dense<1> : tensor<8x64xi32>
  %cst_0 = arith.constant dense<0> : tensor<8x64xi32>
  %cst_1 = arith.constant dense<64> : tensor<8x1xi32>
  %at = arith.constant dense<128> : tensor<8x1xi32>
  %at_2 = arith.constant dense<2> : tensor<1x64xi32>
  %0 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32>
  %1 = tt.expand_dims %0 {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  %2 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %3 = tt.expand_dims %2 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %at_3 = arith.muli %3, %at_2 : tensor<1x64xi32>
  %at_4 = arith.extsi %at_3 : tensor<1x64xi32> to tensor<1x64xi64>
  %at_5 = tt.splat %X : !tt.ptr<i32> -> tensor<1x64x!tt.ptr<i32>>
  %at_6 = tt.addptr %at_5, %at_4 : tensor<1x64x!tt.ptr<i32>>, tensor<1x64xi64>
  %at_7 = arith.muli %1, %at : tensor<8x1xi32>
  %at_8 = tt.broadcast %at_6 : tensor<1x64x!tt.ptr<i32>> -> tensor<8x64x!tt.ptr<i32>>
  %at_9 = tt.broadcast %at_7 : tensor<8x1xi32> -> tensor<8x64xi32>
  %at_10 = tt.addptr %at_8, %at_9 : tensor<8x64x!tt.ptr<i32>>, tensor<8x64xi32>
  %mask = tt.splat %m : i32 -> tensor<8x1xi32>
  %mask_11 = arith.cmpi slt, %1, %mask : tensor<8x1xi32>
  %mask_12 = tt.splat %n : i32 -> tensor<1x64xi32>
  %mask_13 = arith.cmpi slt, %3, %mask_12 : tensor<1x64xi32>
  %mask_14 = tt.broadcast %mask_11 : tensor<8x1xi1> -> tensor<8x64xi1>
  %mask_15 = tt.broadcast %mask_13 : tensor<1x64xi1> -> tensor<8x64xi1>
  %mask_16 = arith.andi %mask_14, %mask_15 : tensor<8x64xi1>
  %4 = arith.muli %1, %cst_1 : tensor<8x1xi32>
  %5 = tt.splat %Y : !tt.ptr<i32> -> tensor<8x1x!tt.ptr<i32>>
  %6 = tt.addptr %5, %4 : tensor<8x1x!tt.ptr<i32>>, tensor<8x1xi32>
  %7 = tt.broadcast %6 : tensor<8x1x!tt.ptr<i32>> -> tensor<8x64x!tt.ptr<i32>>
  %8 = tt.broadcast %3 : tensor<1x64xi32> -> tensor<8x64xi32>
  %9 = tt.addptr %7, %8 : tensor<8x64x!tt.ptr<i32>>, tensor<8x64xi32>
  %10 = tt.load %at_10, %mask_16, %cst_0 : tensor<8x64x!tt.ptr<i32>>
  %11 = tt.addptr %at_10, %cst : tensor<8x64x!tt.ptr<i32>>, tensor<8x64xi32>
  %12 = tt.load %11, %mask_16, %cst_0 : tensor<8x64x!tt.ptr<i32>>
  %13 = arith.subi %10, %12 : tensor<8x64xi32>
  tt.store %9, %13 : tensor<8x64x!tt.ptr<i32>>
  tt.return
}

// -----
// @fires fill-sum fill-hinted fill-extended-sum
tt.func @tiles(%X: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %n: i32 {tt.divisibility = 16 : i32}) {
  %x = arith.constant dense<1> : tensor<512xi32>
  %cst = arith.constant dense<0> : tensor<512xi32>
  %at = arith.constant dense<2> : tensor<512xi32>
  %c512_i32 = arith.constant 512 : i32
  %i = tt.get_program_id x : i32
  %i_0 = arith.muli %i, %c512_i32 : i32
  %i_1 = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32>
  %i_2 = tt.splat %i_0 : i32 -> tensor<512xi32>
  %i_3 = arith.addi %i_2, %i_1 : tensor<512xi32>
  %at_4 = arith.muli %i_3, %at {tt.divisibility = dense<2> : tensor<1xi32>} : tensor<512xi32>
  %x_5 = tt.splat %X : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %x_6 = tt.addptr %x_5, %at_4 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %x_7 = tt.splat %n : i32 -> tensor<512xi32>
  %x_8 = arith.cmpi slt, %i_3, %x_7 : tensor<512xi32>
  %x_9 = tt.load %x_6, %x_8, %cst : tensor<512x!tt.ptr<i32>>
  %x_10 = tt.addptr %x_6, %x : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %x_11 = tt.load %x_10, %x_8, %cst : tensor<512x!tt.ptr<i32>>
  %x_12 = arith.subi %x_9, %x_11 : tensor<512xi32>
  %0 = tt.splat %Y : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %1 = tt.addptr %0, %i_1 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  tt.store %1, %x_12 : tensor<512x!tt.ptr<i32>>
  tt.return
}

// -----
// @fires weave-bounds weave-even-bound
tt.func @bounded(%X: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %n: i32 {tt.divisibility = 16 : i32},
    %m: i32 {tt.divisibility = 16 : i32}) {
  %cst = arith.constant dense<1> : tensor<512xi32>
  %cst_0 = arith.constant dense<0> : tensor<512xi32>
  %at = arith.constant dense<2> : tensor<512xi32>
  %j = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32>
  %at_1 = arith.muli %j, %at : tensor<512xi32>
  %0 = tt.splat %Y : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %1 = tt.addptr %0, %j : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %2 = tt.splat %X : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %3 = tt.addptr %2, %at_1 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %4 = tt.splat %n : i32 -> tensor<512xi32>
  %5 = arith.cmpi slt, %at_1, %4 : tensor<512xi32>
  %6 = tt.load %3, %5, %cst_0 : tensor<512x!tt.ptr<i32>>
  %7 = arith.addi %at_1, %cst : tensor<512xi32>
  %8 = tt.addptr %2, %7 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %9 = arith.cmpi slt, %7, %4 : tensor<512xi32>
  %10 = tt.load %8, %9, %cst_0 : tensor<512x!tt.ptr<i32>>
  %11 = arith.subi %6, %10 : tensor<512xi32>
  %12 = tt.addptr %0, %at_1 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %13 = tt.splat %m : i32 -> tensor<512xi32>
  %14 = arith.cmpi slt, %at_1, %13 : tensor<512xi32>
  %15 = tt.load %12, %14, %cst_0 : tensor<512x!tt.ptr<i32>>
  %16 = tt.addptr %12, %cst : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %17 = tt.load %16, %14, %cst_0 : tensor<512x!tt.ptr<i32>>
  %18 = arith.subi %15, %17 : tensor<512xi32>
  %19 = arith.muli %11, %18 : tensor<512xi32>
  tt.store %1, %19 : tensor<512x!tt.ptr<i32>>
  tt.return
}

// -----
// Nothing shows that the first address is even.
// @quiet merge-stored-pairs
tt.func @overlapping(%X: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %start: i32) {
  %cst = arith.constant dense<0> : tensor<512xi32>
  %cst_0 = arith.constant dense<1> : tensor<512xi32>
  %at = arith.constant dense<2> : tensor<512xi32>
  %j = tt.make_range {end = 512 : i32, start = 0 : i32} : tensor<512xi32>
  %at_1 = tt.addptr %Y, %start : !tt.ptr<i32>, i32
  %at_2 = arith.muli %j, %at : tensor<512xi32>
  %at_3 = tt.splat %at_1 : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %at_4 = tt.addptr %at_3, %at_2 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  tt.store %at_4, %j : tensor<512x!tt.ptr<i32>>
  %0 = tt.addptr %at_4, %cst_0 : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  %1 = arith.subi %cst, %j : tensor<512xi32>
  tt.store %0, %1 : tensor<512x!tt.ptr<i32>>
  tt.return
}

// -----
// @fires weave-after-new-axis
tt.func @lined(%X: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<i32> {tt.divisibility = 16 : i32},
    %n: i32 {tt.divisibility = 16 : i32}) {
  %cst = arith.constant dense<1> : tensor<8x64xi32>
  %cst_0 = arith.constant dense<0> : tensor<8x64xi32>
  %cst_1 = arith.constant dense<64> : tensor<8x1xi32>
  %at = arith.constant dense<2> : tensor<64xi32>
  %at_2 = arith.constant dense<128> : tensor<8x1xi32>
  %0 = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32>
  %1 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %at_3 = tt.expand_dims %0 {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  %at_4 = arith.muli %at_3, %at_2 : tensor<8x1xi32>
  %at_5 = tt.splat %X : !tt.ptr<i32> -> tensor<8x1x!tt.ptr<i32>>
  %at_6 = tt.addptr %at_5, %at_4 : tensor<8x1x!tt.ptr<i32>>, tensor<8x1xi32>
  %at_7 = arith.muli %1, %at : tensor<64xi32>
  %at_8 = tt.expand_dims %at_7 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %at_9 = tt.broadcast %at_6 : tensor<8x1x!tt.ptr<i32>> -> tensor<8x64x!tt.ptr<i32>>
  %at_10 = tt.broadcast %at_8 : tensor<1x64xi32> -> tensor<8x64xi32>
  %at_11 = tt.addptr %at_9, %at_10 : tensor<8x64x!tt.ptr<i32>>, tensor<8x64xi32>
  %mask = tt.splat %n : i32 -> tensor<64xi32>
  %mask_12 = arith.cmpi slt, %1, %mask : tensor<64xi32>
  %mask_13 = tt.expand_dims %mask_12 {axis = 0 : i32} : tensor<64xi1> -> tensor<1x64xi1>
  %2 = arith.muli %at_3, %cst_1 : tensor<8x1xi32>
  %3 = tt.splat %Y : !tt.ptr<i32> -> tensor<8x1x!tt.ptr<i32>>
  %4 = tt.addptr %3, %2 : tensor<8x1x!tt.ptr<i32>>, tensor<8x1xi32>
  %5 = tt.expand_dims %1 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %6 = tt.broadcast %4 : tensor<8x1x!tt.ptr<i32>> -> tensor<8x64x!tt.ptr<i32>>
  %7 = tt.broadcast %5 : tensor<1x64xi32> -> tensor<8x64xi32>
  %8 = tt.addptr %6, %7 : tensor<8x64x!tt.ptr<i32>>, tensor<8x64xi32>
  %9 = tt.broadcast %mask_13 : tensor<1x64xi1> -> tensor<8x64xi1>
  %10 = tt.load %at_11, %9, %cst_0 : tensor<8x64x!tt.ptr<i32>>
  %11 = tt.addptr %at_11, %cst : tensor<8x64x!tt.ptr<i32>>, tensor<8x64xi32>
  %12 = tt.load %11, %9, %cst_0 : tensor<8x64x!tt.ptr<i32>>
  %13 = arith.subi %10, %12 : tensor<8x64xi32>
  tt.store %8, %13 : tensor<8x64x!tt.ptr<i32>>
  tt.return
}
