// @rules cliffs
// @fires slice-absent
tt.func @unmasked(%A: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %B: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %C: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %cst = arith.constant dense<72> : tensor<1x128xi32>
  %product = arith.constant dense<0.000000e+00> : tensor<64x128xf32>
  %cst_0 = arith.constant dense<128> : tensor<64x1xi32>
  %product_1 = arith.constant dense<64> : tensor<64x1xi32>
  %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %1 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
  %product_2 = tt.expand_dims %0 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
  %product_3 = arith.muli %product_2, %product_1 : tensor<64x1xi32>
  %product_4 = tt.splat %A : !tt.ptr<f16> -> tensor<64x1x!tt.ptr<f16>>
  %product_5 = tt.addptr %product_4, %product_3 : tensor<64x1x!tt.ptr<f16>>, tensor<64x1xi32>
  %product_6 = tt.expand_dims %0 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %product_7 = tt.broadcast %product_5 : tensor<64x1x!tt.ptr<f16>> -> tensor<64x64x!tt.ptr<f16>>
  %product_8 = tt.broadcast %product_6 : tensor<1x64xi32> -> tensor<64x64xi32>
  %product_9 = tt.addptr %product_7, %product_8 : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
  %product_10 = tt.load %product_9 : tensor<64x64x!tt.ptr<f16>>
  %product_11 = arith.muli %product_2, %cst_0 : tensor<64x1xi32>
  %product_12 = tt.splat %B : !tt.ptr<f16> -> tensor<64x1x!tt.ptr<f16>>
  %product_13 = tt.addptr %product_12, %product_11 : tensor<64x1x!tt.ptr<f16>>, tensor<64x1xi32>
  %product_14 = tt.expand_dims %1 {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
  %product_15 = tt.broadcast %product_13 : tensor<64x1x!tt.ptr<f16>> -> tensor<64x128x!tt.ptr<f16>>
  %product_16 = tt.broadcast %product_14 : tensor<1x128xi32> -> tensor<64x128xi32>
  %product_17 = tt.addptr %product_15, %product_16 : tensor<64x128x!tt.ptr<f16>>, tensor<64x128xi32>
  %product_18 = tt.load %product_17 : tensor<64x128x!tt.ptr<f16>>
  %product_19 = tt.dot %product_10, %product_18, %product, inputPrecision = tf32 : tensor<64x64xf16> * tensor<64x128xf16> -> tensor<64x128xf32>
  %2 = tt.splat %C : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
  %3 = tt.addptr %2, %product_11 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
  %4 = tt.broadcast %3 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x128x!tt.ptr<f32>>
  %5 = tt.addptr %4, %product_16 : tensor<64x128x!tt.ptr<f32>>, tensor<64x128xi32>
  %6 = arith.cmpi slt, %product_14, %cst : tensor<1x128xi32>
  %7 = tt.broadcast %6 : tensor<1x128xi1> -> tensor<64x128xi1>
  tt.store %5, %product_19, %7 : tensor<64x128x!tt.ptr<f32>>
  tt.return
}

// -----
// @rules cliffs
// @fires slice-constant slice-splat slice-arange slice-load slice-filled-axis slice-broadcast slice-after-new-axis
// @fires slice-transpose slice-hinted slice-carried slice-final slice-select slice-addptr slice-mulf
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
// @rules cliffs
// @fires slice-before-new-axis
tt.func @columns(%A: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %B: !tt.ptr<f16> {tt.divisibility = 16 : i32},
    %C: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %b = arith.constant dense<0.000000e+00> : tensor<64x16xf16>
  %a = arith.constant dense<0.000000e+00> : tensor<16x64xf16>
  %cst = arith.constant dense<0.000000e+00> : tensor<16x16xf32>
  %cst_0 = arith.constant dense<16> : tensor<16x1xi32>
  %b_1 = arith.constant dense<40> : tensor<64x1xi32>
  %b_2 = arith.constant dense<16> : tensor<64x1xi32>
  %a_3 = arith.constant dense<40> : tensor<1x64xi32>
  %a_4 = arith.constant dense<40> : tensor<16x1xi32>
  %0 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
  %1 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
  %a_5 = tt.expand_dims %0 {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %a_6 = arith.muli %a_5, %a_4 : tensor<16x1xi32>
  %a_7 = tt.splat %A : !tt.ptr<f16> -> tensor<16x1x!tt.ptr<f16>>
  %a_8 = tt.addptr %a_7, %a_6 : tensor<16x1x!tt.ptr<f16>>, tensor<16x1xi32>
  %a_9 = tt.expand_dims %1 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %a_10 = tt.broadcast %a_8 : tensor<16x1x!tt.ptr<f16>> -> tensor<16x64x!tt.ptr<f16>>
  %a_11 = tt.broadcast %a_9 : tensor<1x64xi32> -> tensor<16x64xi32>
  %a_12 = tt.addptr %a_10, %a_11 : tensor<16x64x!tt.ptr<f16>>, tensor<16x64xi32>
  %a_13 = arith.cmpi slt, %a_9, %a_3 : tensor<1x64xi32>
  %a_14 = tt.broadcast %a_13 : tensor<1x64xi1> -> tensor<16x64xi1>
  %a_15 = tt.load %a_12, %a_14, %a : tensor<16x64x!tt.ptr<f16>>
  %b_16 = tt.expand_dims %1 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
  %b_17 = arith.muli %b_16, %b_2 : tensor<64x1xi32>
  %b_18 = tt.splat %B : !tt.ptr<f16> -> tensor<64x1x!tt.ptr<f16>>
  %b_19 = tt.addptr %b_18, %b_17 : tensor<64x1x!tt.ptr<f16>>, tensor<64x1xi32>
  %b_20 = tt.expand_dims %0 {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %b_21 = tt.broadcast %b_19 : tensor<64x1x!tt.ptr<f16>> -> tensor<64x16x!tt.ptr<f16>>
  %b_22 = tt.broadcast %b_20 : tensor<1x16xi32> -> tensor<64x16xi32>
  %b_23 = tt.addptr %b_21, %b_22 : tensor<64x16x!tt.ptr<f16>>, tensor<64x16xi32>
  %b_24 = arith.cmpi slt, %b_16, %b_1 : tensor<64x1xi32>
  %b_25 = tt.broadcast %b_24 : tensor<64x1xi1> -> tensor<64x16xi1>
  %b_26 = tt.load %b_23, %b_25, %b : tensor<64x16x!tt.ptr<f16>>
  %2 = arith.muli %a_5, %cst_0 : tensor<16x1xi32>
  %3 = tt.splat %C : !tt.ptr<f32> -> tensor<16x1x!tt.ptr<f32>>
  %4 = tt.addptr %3, %2 : tensor<16x1x!tt.ptr<f32>>, tensor<16x1xi32>
  %5 = tt.broadcast %4 : tensor<16x1x!tt.ptr<f32>> -> tensor<16x16x!tt.ptr<f32>>
  %6 = tt.broadcast %b_20 : tensor<1x16xi32> -> tensor<16x16xi32>
  %7 = tt.addptr %5, %6 : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %8 = tt.dot %a_15, %b_26, %cst, inputPrecision = tf32 : tensor<16x64xf16> * tensor<64x16xf16> -> tensor<16x16xf32>
  tt.store %7, %8 : tensor<16x16x!tt.ptr<f32>>
  tt.return
}
