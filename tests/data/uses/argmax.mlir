module {
  tt.func public @argmax(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %cst = arith.constant dense<0> : tensor<1xi32>
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<64xf32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg2 : i32 -> tensor<64xi32>
    %2 = arith.cmpi slt, %0, %1 : tensor<64xi32>
    %3 = tt.get_program_id x : i32
    %4 = arith.muli %3, %arg2 : i32
    %5 = tt.addptr %arg0, %4 : !tt.ptr<f32>, i32
    %6 = tt.splat %5 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = tt.load %7, %2, %cst_0 : tensor<64x!tt.ptr<f32>>
    %9 = tt.addptr %arg1, %3 : !tt.ptr<i32>, i32
    %10:2 = "tt.reduce"(%8, %0) <{axis = 0 : i32}> ({
    ^bb0(%arg3: f32, %arg4: i32, %arg5: f32, %arg6: i32):
      %14 = arith.cmpf oeq, %arg3, %arg5 : f32
      %15 = arith.cmpi slt, %arg4, %arg6 : i32
      %16 = arith.andi %14, %15 : i1
      %17 = arith.cmpf ogt, %arg3, %arg5 : f32
      %18 = arith.ori %17, %16 : i1
      %19 = arith.select %18, %arg3, %arg5 : f32
      %20 = arith.select %18, %arg4, %arg6 : i32
      tt.reduce.return %19, %20 : f32, i32
    }) : (tensor<64xf32>, tensor<64xi32>) -> (f32, i32)
    %11 = tt.splat %9 : !tt.ptr<i32> -> tensor<1x!tt.ptr<i32>>
    %12 = tt.splat %10#1 : i32 -> tensor<1xi32>
    %13 = tt.addptr %11, %cst : tensor<1x!tt.ptr<i32>>, tensor<1xi32>
    tt.store %13, %12 : tensor<1x!tt.ptr<i32>>
    tt.return
  }
}
