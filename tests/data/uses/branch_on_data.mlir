module {
  tt.func public @branch_on_data(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %c0_i32 = arith.constant 0 : i32
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %3 = tt.load %2 : tensor<64x!tt.ptr<f32>>
    %4 = arith.cmpi sgt, %arg2, %c0_i32 : i32
    %5 = scf.if %4 -> (tensor<64xf32>) {
      %8 = tt.addptr %arg0, %arg2 : !tt.ptr<f32>, i32
      %9 = tt.splat %8 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
      %10 = tt.addptr %9, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
      %11 = tt.load %10 : tensor<64x!tt.ptr<f32>>
      %12 = arith.addf %3, %11 : tensor<64xf32>
      scf.yield %12 : tensor<64xf32>
    } else {
      scf.yield %3 : tensor<64xf32>
    }
    %6 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    tt.store %7, %5 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
