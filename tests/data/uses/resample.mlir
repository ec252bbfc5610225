module {
  tt.func public @resample(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: f32) attributes {noinline = false} {
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %3 = arith.sitofp %0 : tensor<64xi32> to tensor<64xf32>
    %4 = tt.splat %arg2 : f32 -> tensor<64xf32>
    %5 = arith.mulf %3, %4 : tensor<64xf32>
    %6 = arith.fptosi %5 : tensor<64xf32> to tensor<64xi32>
    %7 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %8 = tt.addptr %7, %6 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %9 = tt.load %8 : tensor<64x!tt.ptr<f32>>
    tt.store %2, %9 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
