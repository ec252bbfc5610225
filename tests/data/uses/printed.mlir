module {
  tt.func public @printed(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %cst = arith.constant dense<2> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg2 : i32 -> tensor<64xi32>
    %2 = arith.addi %0, %1 : tensor<64xi32>
    %3 = arith.muli %2, %cst : tensor<64xi32>
    tt.print " at: " {hex = false, isSigned = array<i32: 1>} : %3 : tensor<64xi32>
    %4 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %5 = tt.addptr %4, %2 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %6 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %2 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = tt.load %7 : tensor<64x!tt.ptr<f32>>
    tt.store %5, %8 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
