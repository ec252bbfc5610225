// @rules cliffs
// @picks wish-multiple wish-aligned
tt.func @strided(%X: !tt.ptr<f16>, %Y: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %stride: i32) {
  %j = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %0 = tt.splat %Y : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %1 = tt.addptr %0, %j : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %2 = tt.get_program_id x : i32
  %3 = arith.muli %2, %stride : i32
  %4 = tt.addptr %X, %3 : !tt.ptr<f16>, i32
  %5 = tt.splat %4 : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %6 = tt.addptr %5, %j : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %7 = tt.load %6 : tensor<1024x!tt.ptr<f16>>
  tt.store %1, %7 : tensor<1024x!tt.ptr<f16>>
  tt.return
}

// -----
// @rules cliffs
// @picks wish-unit-stride
tt.func @unit(%X: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %step: i32) {
  %j = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %0 = tt.splat %Y : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %1 = tt.addptr %0, %j : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %2 = tt.splat %step : i32 -> tensor<1024xi32>
  %3 = arith.muli %j, %2 : tensor<1024xi32>
  %4 = tt.splat %X : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %5 = tt.addptr %4, %3 : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %6 = tt.load %5 : tensor<1024x!tt.ptr<f16>>
  tt.store %1, %6 : tensor<1024x!tt.ptr<f16>>
  tt.return
}

// -----
// @rules cliffs
// @picks wish-whole-tile
tt.func @ragged(%X: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %Y: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32) {
  %c1024_i32 = arith.constant 1024 : i32
  %i = tt.get_program_id x : i32
  %i_0 = arith.muli %i, %c1024_i32 : i32
  %i_1 = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %i_2 = tt.splat %i_0 : i32 -> tensor<1024xi32>
  %i_3 = arith.addi %i_2, %i_1 : tensor<1024xi32>
  %0 = tt.splat %Y : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %1 = tt.addptr %0, %i_3 : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %2 = tt.splat %X : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %3 = tt.addptr %2, %i_3 : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %4 = tt.splat %n : i32 -> tensor<1024xi32>
  %5 = arith.cmpi slt, %i_3, %4 : tensor<1024xi32>
  %6 = tt.load %3, %5 : tensor<1024x!tt.ptr<f16>>
  tt.store %1, %6, %5 : tensor<1024x!tt.ptr<f16>>
  tt.return
}

// -----
// Its accesses are wide already.
// @rules cliffs
// @quiet wish-whole-tile wish-multiple wish-aligned
tt.func @ragged(%X: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %Y: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %n: i32 {tt.divisibility = 16 : i32}) {
  %c1024_i32 = arith.constant 1024 : i32
  %i = tt.get_program_id x : i32
  %i_0 = arith.muli %i, %c1024_i32 : i32
  %i_1 = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %i_2 = tt.splat %i_0 : i32 -> tensor<1024xi32>
  %i_3 = arith.addi %i_2, %i_1 : tensor<1024xi32>
  %0 = tt.splat %Y : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %1 = tt.addptr %0, %i_3 : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %2 = tt.splat %X : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %3 = tt.addptr %2, %i_3 : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %4 = tt.splat %n : i32 -> tensor<1024xi32>
  %5 = arith.cmpi slt, %i_3, %4 : tensor<1024xi32>
  %6 = tt.load %3, %5 : tensor<1024x!tt.ptr<f16>>
  tt.store %1, %6, %5 : tensor<1024x!tt.ptr<f16>>
  tt.return
}

// -----
// @rules cliffs
// @picks wish-32-bits
tt.func @divided(%Y: !tt.ptr<i64> {tt.divisibility = 16 : i32}, %d: i64) {
  %c1024_i32 = arith.constant 1024 : i32
  %j = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %0 = tt.splat %Y : !tt.ptr<i64> -> tensor<1024x!tt.ptr<i64>>
  %1 = tt.addptr %0, %j : tensor<1024x!tt.ptr<i64>>, tensor<1024xi32>
  %2 = tt.get_program_id x : i32
  %3 = arith.muli %2, %c1024_i32 : i32
  %4 = tt.splat %3 : i32 -> tensor<1024xi32>
  %5 = arith.addi %4, %j : tensor<1024xi32>
  %6 = arith.extsi %5 : tensor<1024xi32> to tensor<1024xi64>
  %7 = tt.splat %d : i64 -> tensor<1024xi64>
  %8 = arith.divsi %6, %7 : tensor<1024xi64>
  tt.store %1, %8 : tensor<1024x!tt.ptr<i64>>
  tt.return
}

// -----
// @rules cliffs
// @picks peel-row
tt.func @row(%X: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %Y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %cst = arith.constant dense<0.000000e+00> : tensor<1024xf16>
  %c1024_i32 = arith.constant 1024 : i32
  %c0_i32 = arith.constant 0 : i32
  %c3_i32 = arith.constant 3 : i32
  %total = arith.constant dense<0.000000e+00> : tensor<1024xf32>
  %total_0 = scf.for %s = %c0_i32 to %n step %c1024_i32 iter_args(%total_1 = %total) -> (tensor<1024xf32>)  : i32 {
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %i_2 = tt.splat %s : i32 -> tensor<1024xi32>
    %i_3 = arith.addi %i_2, %i : tensor<1024xi32>
    %total_4 = tt.addptr %X, %c3_i32 : !tt.ptr<f16>, i32
    %total_5 = tt.splat %total_4 : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
    %total_6 = tt.addptr %total_5, %i_3 : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
    %total_7 = tt.splat %n : i32 -> tensor<1024xi32>
    %total_8 = arith.cmpi slt, %i_3, %total_7 : tensor<1024xi32>
    %total_9 = tt.load %total_6, %total_8, %cst : tensor<1024x!tt.ptr<f16>>
    %total_10 = arith.extf %total_9 : tensor<1024xf16> to tensor<1024xf32>
    %total_11 = arith.addf %total_1, %total_10 : tensor<1024xf32>
    scf.yield %total_11 : tensor<1024xf32>
  }
  %0 = tt.reshape %total_0 allow_reorder : tensor<1024xf32> -> tensor<1024xf32>
  %1 = "tt.reduce"(%0) <{axis = 0 : i32}> ({
  ^bb0(%arg3: f32, %arg4: f32):
    %2 = arith.addf %arg3, %arg4 : f32
    tt.reduce.return %2 : f32
  }) : (tensor<1024xf32>) -> f32
  tt.store %Y, %1 : !tt.ptr<f32>
  tt.return
}
