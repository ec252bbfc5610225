module {
  tt.func public @nested_loops(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32, %arg3: i32) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<64xf32>
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %c64_i32 = arith.constant 64 : i32
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = scf.for %arg4 = %c0_i32 to %arg2 step %c1_i32 iter_args(%arg5 = %cst) -> (tensor<64xf32>)  : i32 {
      %4 = scf.for %arg6 = %c0_i32 to %arg3 step %c1_i32 iter_args(%arg7 = %arg5) -> (tensor<64xf32>)  : i32 {
        %5 = arith.muli %arg4, %arg3 : i32
        %6 = arith.addi %5, %arg6 : i32
        %7 = arith.muli %6, %c64_i32 : i32
        %8 = tt.addptr %arg0, %7 : !tt.ptr<f32>, i32
        %9 = tt.splat %8 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
        %10 = tt.addptr %9, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
        %11 = tt.load %10 : tensor<64x!tt.ptr<f32>>
        %12 = arith.addf %arg7, %11 : tensor<64xf32>
        scf.yield %12 : tensor<64xf32>
      }
      scf.yield %4 : tensor<64xf32>
    }
    %2 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %3 = tt.addptr %2, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    tt.store %3, %1 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
