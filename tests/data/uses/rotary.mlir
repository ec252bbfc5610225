module {
  tt.func public @rotary(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg3: f32) attributes {noinline = false} {
    %cst = arith.constant dense<1> : tensor<64xi32>
    %cst_0 = arith.constant dense<2> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = arith.sitofp %0 : tensor<64xi32> to tensor<64xf32>
    %2 = tt.splat %arg3 : f32 -> tensor<64xf32>
    %3 = arith.mulf %1, %2 : tensor<64xf32>
    %4 = arith.muli %0, %cst_0 : tensor<64xi32>
    %5 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %6 = tt.addptr %5, %4 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %7 = tt.load %6 : tensor<64x!tt.ptr<f32>>
    %8 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %9 = tt.addptr %8, %4 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %10 = tt.addptr %9, %cst : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %11 = tt.load %10 : tensor<64x!tt.ptr<f32>>
    %12 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %13 = tt.addptr %12, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %14 = math.cos %3 : tensor<64xf32>
    %15 = arith.mulf %7, %14 : tensor<64xf32>
    %16 = math.sin %3 : tensor<64xf32>
    %17 = arith.mulf %11, %16 : tensor<64xf32>
    %18 = arith.subf %15, %17 : tensor<64xf32>
    tt.store %13, %18 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
