module {
  tt.func public @softmax(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %cst = arith.constant dense<0xFF800000> : tensor<64xf32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg2 : i32 -> tensor<64xi32>
    %2 = arith.cmpi slt, %0, %1 : tensor<64xi32>
    %3 = tt.get_program_id x : i32
    %4 = arith.muli %3, %arg2 : i32
    %5 = tt.addptr %arg0, %4 : !tt.ptr<f32>, i32
    %6 = tt.splat %5 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = tt.load %7, %2, %cst : tensor<64x!tt.ptr<f32>>
    %9 = "tt.reduce"(%8) <{axis = 0 : i32}> ({
    ^bb0(%arg3: f32, %arg4: f32):
      %19 = arith.maxnumf %arg3, %arg4 : f32
      tt.reduce.return %19 : f32
    }) : (tensor<64xf32>) -> f32
    %10 = tt.splat %9 : f32 -> tensor<64xf32>
    %11 = arith.subf %8, %10 : tensor<64xf32>
    %12 = math.exp %11 : tensor<64xf32>
    %13 = tt.addptr %arg1, %4 : !tt.ptr<f32>, i32
    %14 = tt.splat %13 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %15 = tt.addptr %14, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %16 = "tt.reduce"(%12) <{axis = 0 : i32}> ({
    ^bb0(%arg3: f32, %arg4: f32):
      %19 = arith.addf %arg3, %arg4 : f32
      tt.reduce.return %19 : f32
    }) : (tensor<64xf32>) -> f32
    %17 = tt.splat %16 : f32 -> tensor<64xf32>
    %18 = arith.divf %12, %17 : tensor<64xf32>
    tt.store %15, %18, %2 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
