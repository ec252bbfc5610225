module {
  tt.func public @gather(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<1> : tensor<64xi32>
    %cst_0 = arith.constant dense<3> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %3 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %4 = tt.addptr %3, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %5 = tt.load %4 : tensor<64x!tt.ptr<i32>>
    %6 = arith.muli %5, %cst_0 : tensor<64xi32>
    %7 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %8 = tt.addptr %7, %6 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %9 = tt.addptr %8, %cst : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %10 = tt.load %9 : tensor<64x!tt.ptr<f32>>
    tt.store %2, %10 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
