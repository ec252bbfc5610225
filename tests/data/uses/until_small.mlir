module {
  tt.func public @until_small(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: f32) attributes {noinline = false} {
    %cst = arith.constant dense<5.000000e-01> : tensor<64xf32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %3 = tt.load %2 : tensor<64x!tt.ptr<f32>>
    %4 = scf.while (%arg3 = %3) : (tensor<64xf32>) -> tensor<64xf32> {
      %7 = "tt.reduce"(%arg3) <{axis = 0 : i32}> ({
      ^bb0(%arg4: f32, %arg5: f32):
        %9 = arith.maxnumf %arg4, %arg5 : f32
        tt.reduce.return %9 : f32
      }) : (tensor<64xf32>) -> f32
      %8 = arith.cmpf ogt, %7, %arg2 : f32
      scf.condition(%8) %arg3 : tensor<64xf32>
    } do {
    ^bb0(%arg3: tensor<64xf32>):
      %7 = arith.mulf %arg3, %cst : tensor<64xf32>
      scf.yield %7 : tensor<64xf32>
    }
    %5 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %6 = tt.addptr %5, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    tt.store %6, %4 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
