module {
  tt.func public @varying_fallback(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %3 = tt.splat %arg2 : i32 -> tensor<64xi32>
    %4 = arith.cmpi slt, %0, %3 : tensor<64xi32>
    %5 = arith.sitofp %0 : tensor<64xi32> to tensor<64xf32>
    %6 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = tt.load %7, %4, %5 : tensor<64x!tt.ptr<f32>>
    tt.store %2, %8 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
