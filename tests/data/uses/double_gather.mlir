module {
  tt.func public @double_gather(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<i32> {tt.tensor_kind = 0 : i32}, %arg3: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg3 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %3 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %4 = tt.addptr %3, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %5 = tt.load %4 : tensor<64x!tt.ptr<i32>>
    %6 = tt.splat %arg2 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %7 = tt.addptr %6, %5 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %8 = tt.addptr %7, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %9 = tt.load %8 : tensor<64x!tt.ptr<i32>>
    %10 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %11 = tt.addptr %10, %9 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %12 = tt.load %11 : tensor<64x!tt.ptr<f32>>
    tt.store %2, %12 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
