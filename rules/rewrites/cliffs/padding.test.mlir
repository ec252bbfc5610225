// @fires trim-depth trim-store slice-dot
tt.func @head(%Q: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %K: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %V: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %O: !tt.ptr<f32> {tt.divisibility = 16 : i32},
    %n: i32) {
  %total = arith.constant dense<0.000000e+00> : tensor<16x64xf32>
  %c1_i32 = arith.constant 1 : i32
  %c0_i32 = arith.constant 0 : i32
  %cst = arith.constant dense<5.000000e-01> : tensor<16x64xf32>
  %cst_0 = arith.constant dense<0.000000e+00> : tensor<16x16xf32>
  %cst_1 = arith.constant dense<0.000000e+00> : tensor<16x64xf16>
  %cst_2 = arith.constant dense<64> : tensor<16x1xi32>
  %cst_3 = arith.constant dense<40> : tensor<16x1xi32>
  %live = arith.constant dense<40> : tensor<64xi32>
  %0 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
  %1 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %live_4 = arith.cmpi slt, %1, %live : tensor<64xi32>
  %q = tt.expand_dims %0 {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %q_5 = arith.muli %q, %cst_3 : tensor<16x1xi32>
  %q_6 = tt.splat %Q : !tt.ptr<f16> -> tensor<16x1x!tt.ptr<f16>>
  %q_7 = tt.addptr %q_6, %q_5 : tensor<16x1x!tt.ptr<f16>>, tensor<16x1xi32>
  %q_8 = tt.expand_dims %1 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %q_9 = tt.broadcast %q_7 : tensor<16x1x!tt.ptr<f16>> -> tensor<16x64x!tt.ptr<f16>>
  %q_10 = tt.broadcast %q_8 : tensor<1x64xi32> -> tensor<16x64xi32>
  %q_11 = tt.addptr %q_9, %q_10 : tensor<16x64x!tt.ptr<f16>>, tensor<16x64xi32>
  %q_12 = tt.expand_dims %live_4 {axis = 0 : i32} : tensor<64xi1> -> tensor<1x64xi1>
  %q_13 = tt.broadcast %q_12 : tensor<1x64xi1> -> tensor<16x64xi1>
  %q_14 = tt.load %q_11, %q_13, %cst_1 : tensor<16x64x!tt.ptr<f16>>
  %total_15 = scf.for %s = %c0_i32 to %n step %c1_i32 iter_args(%total_16 = %total) -> (tensor<16x64xf32>)  : i32 {
    %k = tt.splat %K : !tt.ptr<f16> -> tensor<16x1x!tt.ptr<f16>>
    %k_17 = tt.addptr %k, %q_5 : tensor<16x1x!tt.ptr<f16>>, tensor<16x1xi32>
    %k_18 = tt.broadcast %k_17 : tensor<16x1x!tt.ptr<f16>> -> tensor<16x64x!tt.ptr<f16>>
    %k_19 = tt.addptr %k_18, %q_10 : tensor<16x64x!tt.ptr<f16>>, tensor<16x64xi32>
    %k_20 = tt.load %k_19, %q_13, %cst_1 : tensor<16x64x!tt.ptr<f16>>
    %v = arith.muli %q, %cst_2 : tensor<16x1xi32>
    %v_21 = tt.splat %V : !tt.ptr<f16> -> tensor<16x1x!tt.ptr<f16>>
    %v_22 = tt.addptr %v_21, %v : tensor<16x1x!tt.ptr<f16>>, tensor<16x1xi32>
    %v_23 = tt.splat %s : i32 -> tensor<64xi32>
    %v_24 = arith.addi %1, %v_23 {tt.contiguity = dense<64> : tensor<1xi32>} : tensor<64xi32>
    %v_25 = tt.expand_dims %v_24 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %v_26 = tt.broadcast %v_22 : tensor<16x1x!tt.ptr<f16>> -> tensor<16x64x!tt.ptr<f16>>
    %v_27 = tt.broadcast %v_25 : tensor<1x64xi32> -> tensor<16x64xi32>
    %v_28 = tt.addptr %v_26, %v_27 : tensor<16x64x!tt.ptr<f16>>, tensor<16x64xi32>
    %v_29 = tt.load %v_28 : tensor<16x64x!tt.ptr<f16>>
    %v_30 = arith.select %q_13, %v_29, %cst_1 : tensor<16x64xi1>, tensor<16x64xf16>
    %total_31 = tt.trans %k_20 {order = array<i32: 1, 0>} : tensor<16x64xf16> -> tensor<64x16xf16>
    %total_32 = tt.dot %q_14, %total_31, %cst_0, inputPrecision = tf32 : tensor<16x64xf16> * tensor<64x16xf16> -> tensor<16x16xf32>
    %total_33 = arith.truncf %total_32 : tensor<16x16xf32> to tensor<16x16xf16>
    %total_34 = arith.mulf %total_16, %cst : tensor<16x64xf32>
    %total_35 = tt.dot %total_33, %v_30, %total_34, inputPrecision = tf32 : tensor<16x16xf16> * tensor<16x64xf16> -> tensor<16x64xf32>
    scf.yield %total_35 : tensor<16x64xf32>
  }
  %2 = tt.splat %O : !tt.ptr<f32> -> tensor<16x1x!tt.ptr<f32>>
  %3 = tt.addptr %2, %q_5 : tensor<16x1x!tt.ptr<f32>>, tensor<16x1xi32>
  %4 = tt.broadcast %3 : tensor<16x1x!tt.ptr<f32>> -> tensor<16x64x!tt.ptr<f32>>
  %5 = tt.addptr %4, %q_10 : tensor<16x64x!tt.ptr<f32>>, tensor<16x64xi32>
  tt.store %5, %total_15, %q_13 : tensor<16x64x!tt.ptr<f32>>
  tt.return
}

// -----
// Zero times infinity is no zero, so both sides must be padded.
// @quiet trim-depth
tt.func @one_side(%A: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %B: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %C: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %a = arith.constant dense<0.000000e+00> : tensor<16x64xf16>
  %cst = arith.constant dense<0.000000e+00> : tensor<16x16xf32>
  %cst_0 = arith.constant dense<16> : tensor<16x1xi32>
  %b = arith.constant dense<16> : tensor<64x1xi32>
  %a_1 = arith.constant dense<40> : tensor<1x64xi32>
  %a_2 = arith.constant dense<40> : tensor<16x1xi32>
  %0 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
  %1 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %a_3 = tt.expand_dims %0 {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %a_4 = arith.muli %a_3, %a_2 : tensor<16x1xi32>
  %a_5 = tt.splat %A : !tt.ptr<f16> -> tensor<16x1x!tt.ptr<f16>>
  %a_6 = tt.addptr %a_5, %a_4 : tensor<16x1x!tt.ptr<f16>>, tensor<16x1xi32>
  %a_7 = tt.expand_dims %1 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %a_8 = tt.broadcast %a_6 : tensor<16x1x!tt.ptr<f16>> -> tensor<16x64x!tt.ptr<f16>>
  %a_9 = tt.broadcast %a_7 : tensor<1x64xi32> -> tensor<16x64xi32>
  %a_10 = tt.addptr %a_8, %a_9 : tensor<16x64x!tt.ptr<f16>>, tensor<16x64xi32>
  %a_11 = arith.cmpi slt, %a_7, %a_1 : tensor<1x64xi32>
  %a_12 = tt.broadcast %a_11 : tensor<1x64xi1> -> tensor<16x64xi1>
  %a_13 = tt.load %a_10, %a_12, %a : tensor<16x64x!tt.ptr<f16>>
  %b_14 = tt.expand_dims %1 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
  %b_15 = arith.muli %b_14, %b : tensor<64x1xi32>
  %b_16 = tt.splat %B : !tt.ptr<f16> -> tensor<64x1x!tt.ptr<f16>>
  %b_17 = tt.addptr %b_16, %b_15 : tensor<64x1x!tt.ptr<f16>>, tensor<64x1xi32>
  %b_18 = tt.expand_dims %0 {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %b_19 = tt.broadcast %b_17 : tensor<64x1x!tt.ptr<f16>> -> tensor<64x16x!tt.ptr<f16>>
  %b_20 = tt.broadcast %b_18 : tensor<1x16xi32> -> tensor<64x16xi32>
  %b_21 = tt.addptr %b_19, %b_20 : tensor<64x16x!tt.ptr<f16>>, tensor<64x16xi32>
  %b_22 = tt.load %b_21 : tensor<64x16x!tt.ptr<f16>>
  %2 = arith.muli %a_3, %cst_0 : tensor<16x1xi32>
  %3 = tt.splat %C : !tt.ptr<f32> -> tensor<16x1x!tt.ptr<f32>>
  %4 = tt.addptr %3, %2 : tensor<16x1x!tt.ptr<f32>>, tensor<16x1xi32>
  %5 = tt.broadcast %4 : tensor<16x1x!tt.ptr<f32>> -> tensor<16x16x!tt.ptr<f32>>
  %6 = tt.broadcast %b_18 : tensor<1x16xi32> -> tensor<16x16xi32>
  %7 = tt.addptr %5, %6 : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %8 = tt.dot %a_13, %b_22, %cst, inputPrecision = tf32 : tensor<16x64xf16> * tensor<64x16xf16> -> tensor<16x16xf32>
  tt.store %7, %8 : tensor<16x16x!tt.ptr<f32>>
  tt.return
}

// -----
// Where half of the tile holds all that is stored, no second dot is left with nothing to do.
// @fires halve-store slice-dot
// @quiet trim-store
tt.func @half(%A: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %B: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %C: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %zeros = arith.constant dense<0.000000e+00> : tensor<16x64xf32>
  %stride = arith.constant dense<64> : tensor<16x1xi32>
  %live = arith.constant dense<32> : tensor<16x64xi32>
  %i = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
  %j = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %row = tt.expand_dims %i {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %start = arith.muli %row, %stride : tensor<16x1xi32>
  %depth = tt.expand_dims %i {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %a_rows = tt.broadcast %start : tensor<16x1xi32> -> tensor<16x16xi32>
  %a_columns = tt.broadcast %depth : tensor<1x16xi32> -> tensor<16x16xi32>
  %a_at = arith.addi %a_rows, %a_columns : tensor<16x16xi32>
  %a_base = tt.splat %A : !tt.ptr<f16> -> tensor<16x16x!tt.ptr<f16>>
  %a_ptr = tt.addptr %a_base, %a_at : tensor<16x16x!tt.ptr<f16>>, tensor<16x16xi32>
  %a = tt.load %a_ptr : tensor<16x16x!tt.ptr<f16>>
  %column = tt.expand_dims %j {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %rows = tt.broadcast %start : tensor<16x1xi32> -> tensor<16x64xi32>
  %columns = tt.broadcast %column : tensor<1x64xi32> -> tensor<16x64xi32>
  %at = arith.addi %rows, %columns : tensor<16x64xi32>
  %b_base = tt.splat %B : !tt.ptr<f16> -> tensor<16x64x!tt.ptr<f16>>
  %b_ptr = tt.addptr %b_base, %at : tensor<16x64x!tt.ptr<f16>>, tensor<16x64xi32>
  %b = tt.load %b_ptr : tensor<16x64x!tt.ptr<f16>>
  %c = tt.dot %a, %b, %zeros, inputPrecision = tf32 : tensor<16x16xf16> * tensor<16x64xf16> -> tensor<16x64xf32>
  %c_base = tt.splat %C : !tt.ptr<f32> -> tensor<16x64x!tt.ptr<f32>>
  %c_ptr = tt.addptr %c_base, %at : tensor<16x64x!tt.ptr<f32>>, tensor<16x64xi32>
  %mask = arith.cmpi slt, %columns, %live : tensor<16x64xi32>
  tt.store %c_ptr, %c, %mask : tensor<16x64x!tt.ptr<f32>>
  tt.return
}
