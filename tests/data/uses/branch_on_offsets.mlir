module {
  tt.func public @branch_on_offsets(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %cst = arith.constant dense<1.000000e+00> : tensor<64xf32>
    %c64_i32 = arith.constant 64 : i32
    %c0_i32 = arith.constant 0 : i32
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = arith.cmpi sgt, %arg2, %c0_i32 : i32
    %2 = scf.if %1 -> (tensor<64xi32>) {
      %8 = tt.addptr %arg1, %c64_i32 : !tt.ptr<f32>, i32
      %9 = tt.splat %8 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
      %10 = tt.addptr %9, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
      tt.store %10, %cst : tensor<64x!tt.ptr<f32>>
      %11 = tt.splat %arg2 : i32 -> tensor<64xi32>
      %12 = arith.muli %0, %11 : tensor<64xi32>
      scf.yield %12 : tensor<64xi32>
    } else {
      scf.yield %0 : tensor<64xi32>
    }
    %3 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %4 = tt.addptr %3, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %5 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %6 = tt.addptr %5, %2 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %7 = tt.load %6 : tensor<64x!tt.ptr<f32>>
    tt.store %4, %7 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
