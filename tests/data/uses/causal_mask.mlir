module {
  tt.func public @causal_mask(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.expand_dims %0 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %2 = tt.expand_dims %0 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %3 = tt.splat %arg2 : i32 -> tensor<64x1xi32>
    %4 = arith.muli %1, %3 : tensor<64x1xi32>
    %5 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
    %6 = tt.addptr %5, %4 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
    %7 = tt.broadcast %6 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x64x!tt.ptr<f32>>
    %8 = tt.broadcast %2 : tensor<1x64xi32> -> tensor<64x64xi32>
    %9 = tt.addptr %7, %8 : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    %10 = tt.load %9 : tensor<64x64x!tt.ptr<f32>>
    %11 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
    %12 = tt.addptr %11, %4 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
    %13 = tt.broadcast %12 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x64x!tt.ptr<f32>>
    %14 = tt.addptr %13, %8 : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    %15 = tt.broadcast %1 : tensor<64x1xi32> -> tensor<64x64xi32>
    %16 = arith.cmpi sge, %15, %8 : tensor<64x64xi32>
    %17 = arith.select %16, %10, %cst : tensor<64x64xi1>, tensor<64x64xf32>
    tt.store %14, %17 : tensor<64x64x!tt.ptr<f32>>
    tt.return
  }
}
