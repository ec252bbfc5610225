module {
  tt.func public @wrapped(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %cst = arith.constant dense<5> : tensor<64xi32>
    %cst_0 = arith.constant dense<8> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = arith.divsi %0, %cst_0 : tensor<64xi32>
    %2 = tt.splat %arg2 : i32 -> tensor<64xi32>
    %3 = arith.muli %1, %2 : tensor<64xi32>
    %4 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %5 = tt.addptr %4, %3 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %6 = arith.remsi %0, %cst_0 : tensor<64xi32>
    %7 = tt.addptr %5, %6 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = arith.addi %0, %cst : tensor<64xi32>
    %9 = arith.remsi %8, %2 : tensor<64xi32>
    %10 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %11 = tt.addptr %10, %9 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %12 = tt.load %11 : tensor<64x!tt.ptr<f32>>
    tt.store %7, %12 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
