module {
  tt.func public @single_dot(%arg0: !tt.ptr<f16> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f16> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %cst_0 = arith.constant dense<64> : tensor<64x1xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.expand_dims %0 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %2 = arith.muli %1, %cst_0 : tensor<64x1xi32>
    %3 = tt.expand_dims %0 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %4 = tt.broadcast %2 : tensor<64x1xi32> -> tensor<64x64xi32>
    %5 = tt.broadcast %3 : tensor<1x64xi32> -> tensor<64x64xi32>
    %6 = arith.addi %4, %5 : tensor<64x64xi32>
    %7 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
    %8 = tt.addptr %7, %6 : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    %9 = tt.splat %arg0 : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %10 = tt.addptr %9, %6 : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %11 = tt.load %10 : tensor<64x64x!tt.ptr<f16>>
    %12 = tt.splat %arg1 : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %13 = tt.addptr %12, %6 : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %14 = tt.load %13 : tensor<64x64x!tt.ptr<f16>>
    %15 = tt.dot %11, %14, %cst, inputPrecision = tf32 : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
    tt.store %8, %15 : tensor<64x64x!tt.ptr<f32>>
    tt.return
  }
}
