module {
  tt.func public @transpose(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32, %arg3: i32) attributes {noinline = false} {
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.expand_dims %0 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %2 = tt.splat %arg2 : i32 -> tensor<64x1xi32>
    %3 = arith.cmpi slt, %1, %2 : tensor<64x1xi32>
    %4 = tt.expand_dims %0 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %5 = tt.splat %arg3 : i32 -> tensor<1x64xi32>
    %6 = arith.cmpi slt, %4, %5 : tensor<1x64xi32>
    %7 = tt.broadcast %3 : tensor<64x1xi1> -> tensor<64x64xi1>
    %8 = tt.broadcast %6 : tensor<1x64xi1> -> tensor<64x64xi1>
    %9 = arith.andi %7, %8 : tensor<64x64xi1>
    %10 = tt.splat %arg3 : i32 -> tensor<64x1xi32>
    %11 = arith.muli %1, %10 : tensor<64x1xi32>
    %12 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
    %13 = tt.addptr %12, %11 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
    %14 = tt.broadcast %13 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x64x!tt.ptr<f32>>
    %15 = tt.broadcast %4 : tensor<1x64xi32> -> tensor<64x64xi32>
    %16 = tt.addptr %14, %15 : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    %17 = tt.load %16, %9 : tensor<64x64x!tt.ptr<f32>>
    %18 = arith.muli %1, %2 : tensor<64x1xi32>
    %19 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
    %20 = tt.addptr %19, %18 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
    %21 = tt.broadcast %20 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x64x!tt.ptr<f32>>
    %22 = tt.addptr %21, %15 : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    %23 = tt.trans %17 {order = array<i32: 1, 0>} : tensor<64x64xf32> -> tensor<64x64xf32>
    tt.store %22, %23 : tensor<64x64x!tt.ptr<f32>>
    tt.return
  }
}
