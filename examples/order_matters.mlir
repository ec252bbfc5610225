// matmul_mx of kernels.py, on fp4 and bf16, as Triton 3.6.0 hands it to accelerate-matmul for sm90.
// The order of the rule sets matters here: see `egg-triton explore examples/order_matters.mlir`.
#blocked = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [1, 4], order = [1, 0]}>
#blocked1 = #ttg.blocked<{sizePerThread = [8, 1], threadsPerWarp = [16, 2], warpsPerCTA = [1, 4], order = [0, 1]}>
#blocked2 = #ttg.blocked<{sizePerThread = [1, 16], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked3 = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked4 = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked5 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>
#blocked6 = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [2, 2], order = [1, 0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @matmul_mx(%A: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %SA: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %B: !tt.ptr<bf16> {tt.divisibility = 16 : i32}, %SB: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %C: !tt.ptr<bf16> {tt.divisibility = 16 : i32}, %N: i32 {tt.divisibility = 16 : i32}, %K: i32 {tt.divisibility = 16 : i32}, %lda: i32 {tt.divisibility = 16 : i32}, %ldb: i32 {tt.divisibility = 16 : i32}, %lds: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %c128_i32 = arith.constant 128 : i32
    %c32_i32 = arith.constant 32 : i32
    %acc = arith.constant dense<0.000000e+00> : tensor<128x128xf32, #blocked>
    %c0_i32 = arith.constant 0 : i32
    %cst = arith.constant dense<128> : tensor<128x128xi32, #blocked1>
    %cst_0 = arith.constant dense<64> : tensor<128x64xi32, #blocked2>
    %rows = tt.get_program_id x : i32
    %rows_1 = arith.muli %rows, %c128_i32 : i32
    %rows_2 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked2}>>
    %rows_3 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked3}>>
    %rows_4 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked4}>>
    %rows_5 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked1}>>
    %rows_6 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked4}>>
    %rows_7 = tt.splat %rows_1 : i32 -> tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked2}>>
    %rows_8 = tt.splat %rows_1 : i32 -> tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked3}>>
    %rows_9 = tt.splat %rows_1 : i32 -> tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked4}>>
    %rows_10 = arith.addi %rows_7, %rows_2 : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked2}>>
    %rows_11 = arith.addi %rows_8, %rows_3 : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked3}>>
    %rows_12 = arith.addi %rows_9, %rows_4 : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked4}>>
    %cols = tt.get_program_id y : i32
    %cols_13 = arith.muli %cols, %c128_i32 : i32
    %cols_14 = tt.splat %cols_13 : i32 -> tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked1}>>
    %cols_15 = tt.splat %cols_13 : i32 -> tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked4}>>
    %cols_16 = arith.addi %cols_14, %rows_5 : tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked1}>>
    %cols_17 = arith.addi %cols_15, %rows_6 : tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked4}>>
    %groups = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32, #ttg.slice<{dim = 0, parent = #blocked3}>>
    %pa = tt.expand_dims %rows_10 {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked2}>> -> tensor<128x1xi32, #blocked2>
    %pa_18 = tt.expand_dims %rows_11 {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked3}>> -> tensor<128x1xi32, #blocked3>
    %pa_19 = tt.expand_dims %rows_12 {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked4}>> -> tensor<128x1xi32, #blocked4>
    %pa_20 = tt.splat %lda : i32 -> tensor<128x1xi32, #blocked2>
    %pa_21 = arith.muli %pa, %pa_20 : tensor<128x1xi32, #blocked2>
    %pa_22 = tt.splat %A : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>, #blocked2>
    %pa_23 = tt.addptr %pa_22, %pa_21 : tensor<128x1x!tt.ptr<i8>, #blocked2>, tensor<128x1xi32, #blocked2>
    %pa_24 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked2}>>
    %pa_25 = tt.expand_dims %pa_24 {axis = 0 : i32} : tensor<64xi32, #ttg.slice<{dim = 0, parent = #blocked2}>> -> tensor<1x64xi32, #blocked2>
    %pa_26 = tt.broadcast %pa_23 : tensor<128x1x!tt.ptr<i8>, #blocked2> -> tensor<128x64x!tt.ptr<i8>, #blocked2>
    %pa_27 = tt.broadcast %pa_25 : tensor<1x64xi32, #blocked2> -> tensor<128x64xi32, #blocked2>
    %pa_28 = tt.addptr %pa_26, %pa_27 : tensor<128x64x!tt.ptr<i8>, #blocked2>, tensor<128x64xi32, #blocked2>
    %pb = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked1}>>
    %pb_29 = tt.expand_dims %pb {axis = 1 : i32} : tensor<128xi32, #ttg.slice<{dim = 1, parent = #blocked1}>> -> tensor<128x1xi32, #blocked1>
    %pb_30 = tt.splat %B : !tt.ptr<bf16> -> tensor<128x1x!tt.ptr<bf16>, #blocked1>
    %pb_31 = tt.addptr %pb_30, %pb_29 : tensor<128x1x!tt.ptr<bf16>, #blocked1>, tensor<128x1xi32, #blocked1>
    %pb_32 = tt.expand_dims %cols_16 {axis = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked1}>> -> tensor<1x128xi32, #blocked1>
    %pb_33 = tt.expand_dims %cols_17 {axis = 0 : i32} : tensor<128xi32, #ttg.slice<{dim = 0, parent = #blocked4}>> -> tensor<1x128xi32, #blocked4>
    %pb_34 = tt.splat %ldb : i32 -> tensor<1x128xi32, #blocked1>
    %pb_35 = arith.muli %pb_32, %pb_34 : tensor<1x128xi32, #blocked1>
    %pb_36 = tt.broadcast %pb_31 : tensor<128x1x!tt.ptr<bf16>, #blocked1> -> tensor<128x128x!tt.ptr<bf16>, #blocked1>
    %pb_37 = tt.broadcast %pb_35 : tensor<1x128xi32, #blocked1> -> tensor<128x128xi32, #blocked1>
    %pb_38 = tt.addptr %pb_36, %pb_37 : tensor<128x128x!tt.ptr<bf16>, #blocked1>, tensor<128x128xi32, #blocked1>
    %acc_39:3 = scf.for %acc_40 = %c0_i32 to %K step %c128_i32 iter_args(%acc_41 = %acc, %pa_42 = %pa_28, %pb_43 = %pb_38) -> (tensor<128x128xf32, #blocked>, tensor<128x64x!tt.ptr<i8>, #blocked2>, tensor<128x128x!tt.ptr<bf16>, #blocked1>)  : i32 {
      %sa = tt.splat %lds : i32 -> tensor<128x1xi32, #blocked3>
      %sa_44 = arith.muli %pa_18, %sa : tensor<128x1xi32, #blocked3>
      %sa_45 = tt.splat %SA : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>, #blocked3>
      %sa_46 = tt.addptr %sa_45, %sa_44 : tensor<128x1x!tt.ptr<i8>, #blocked3>, tensor<128x1xi32, #blocked3>
      %sa_47 = arith.divsi %acc_40, %c32_i32 : i32
      %sa_48 = tt.splat %sa_47 : i32 -> tensor<4xi32, #ttg.slice<{dim = 0, parent = #blocked3}>>
      %sa_49 = arith.addi %sa_48, %groups : tensor<4xi32, #ttg.slice<{dim = 0, parent = #blocked3}>>
      %sa_50 = tt.expand_dims %sa_49 {axis = 0 : i32} : tensor<4xi32, #ttg.slice<{dim = 0, parent = #blocked3}>> -> tensor<1x4xi32, #blocked3>
      %sa_51 = tt.broadcast %sa_46 : tensor<128x1x!tt.ptr<i8>, #blocked3> -> tensor<128x4x!tt.ptr<i8>, #blocked3>
      %sa_52 = tt.broadcast %sa_50 : tensor<1x4xi32, #blocked3> -> tensor<128x4xi32, #blocked3>
      %sa_53 = tt.addptr %sa_51, %sa_52 : tensor<128x4x!tt.ptr<i8>, #blocked3>, tensor<128x4xi32, #blocked3>
      %sa_54 = tt.load %sa_53 : tensor<128x4x!tt.ptr<i8>, #blocked3>
      %sa_55 = ttg.convert_layout %sa_54 : tensor<128x4xi8, #blocked3> -> tensor<128x4xi8, #blocked5>
      %acc_56 = tt.load %pa_42 : tensor<128x64x!tt.ptr<i8>, #blocked2>
      %acc_57 = ttg.convert_layout %acc_56 : tensor<128x64xi8, #blocked2> -> tensor<128x64xi8, #blocked6>
      %acc_58 = tt.load %pb_43 : tensor<128x128x!tt.ptr<bf16>, #blocked1>
      %acc_59 = ttg.convert_layout %acc_58 : tensor<128x128xbf16, #blocked1> -> tensor<128x128xbf16, #blocked>
      %acc_60 = tt.dot_scaled %acc_57 scale %sa_55, %acc_59, %acc_41 lhs = e2m1 rhs = bf16 {fastMath = false} : tensor<128x64xi8, #blocked6>, tensor<128x4xi8, #blocked5> * tensor<128x128xbf16, #blocked> -> tensor<128x128xf32, #blocked>
      %pa_61 = tt.addptr %pa_42, %cst_0 : tensor<128x64x!tt.ptr<i8>, #blocked2>, tensor<128x64xi32, #blocked2>
      %pb_62 = tt.addptr %pb_43, %cst : tensor<128x128x!tt.ptr<bf16>, #blocked1>, tensor<128x128xi32, #blocked1>
      scf.yield %acc_60, %pa_61, %pb_62 : tensor<128x128xf32, #blocked>, tensor<128x64x!tt.ptr<i8>, #blocked2>, tensor<128x128x!tt.ptr<bf16>, #blocked1>
    }
    %0 = tt.splat %N : i32 -> tensor<128x1xi32, #blocked4>
    %1 = arith.muli %pa_19, %0 : tensor<128x1xi32, #blocked4>
    %2 = tt.splat %C : !tt.ptr<bf16> -> tensor<128x1x!tt.ptr<bf16>, #blocked4>
    %3 = tt.addptr %2, %1 : tensor<128x1x!tt.ptr<bf16>, #blocked4>, tensor<128x1xi32, #blocked4>
    %4 = tt.broadcast %3 : tensor<128x1x!tt.ptr<bf16>, #blocked4> -> tensor<128x128x!tt.ptr<bf16>, #blocked4>
    %5 = tt.broadcast %pb_33 : tensor<1x128xi32, #blocked4> -> tensor<128x128xi32, #blocked4>
    %6 = tt.addptr %4, %5 : tensor<128x128x!tt.ptr<bf16>, #blocked4>, tensor<128x128xi32, #blocked4>
    %7 = arith.truncf %acc_39#0 : tensor<128x128xf32, #blocked> to tensor<128x128xbf16, #blocked>
    %8 = ttg.convert_layout %7 : tensor<128x128xbf16, #blocked> -> tensor<128x128xbf16, #blocked4>
    tt.store %6, %8 : tensor<128x128x!tt.ptr<bf16>, #blocked4>
    tt.return
  }
}
