module {
  tt.func public @advancing_offsets(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %cst = arith.constant dense<64> : tensor<64xi32>
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<64xf32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1:2 = scf.for %arg3 = %c0_i32 to %arg2 step %c1_i32 iter_args(%arg4 = %0, %arg5 = %cst_0) -> (tensor<64xi32>, tensor<64xf32>)  : i32 {
      %4 = tt.splat %arg2 : i32 -> tensor<64xi32>
      %5 = arith.cmpi slt, %arg4, %4 : tensor<64xi32>
      %6 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
      %7 = tt.addptr %6, %arg4 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
      %8 = tt.load %7, %5, %cst_0 : tensor<64x!tt.ptr<f32>>
      %9 = arith.addf %arg5, %8 : tensor<64xf32>
      %10 = arith.addi %arg4, %cst : tensor<64xi32>
      scf.yield %10, %9 : tensor<64xi32>, tensor<64xf32>
    }
    %2 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %3 = tt.addptr %2, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    tt.store %3, %1#1 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
