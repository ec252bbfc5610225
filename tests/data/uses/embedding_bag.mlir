module {
  tt.func public @embedding_bag(%arg0: !tt.ptr<f16> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i64> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<i32> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg3: !tt.ptr<f32> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg4: !tt.ptr<f32> {tt.divisibility = 16 : i32, tt.tensor_kind = 1 : i32}, %arg5: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<128xf32>
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<16x128xf16>
    %cst_1 = arith.constant dense<0> : tensor<16xi64>
    %c16_i32 = arith.constant 16 : i32
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<16xf32>
    %c128_i32 = arith.constant 128 : i32
    %c1_i32 = arith.constant 1 : i32
    %0 = tt.get_program_id x : i32
    %1 = tt.addptr %arg2, %0 : !tt.ptr<i32>, i32
    %2 = tt.load %1 : !tt.ptr<i32>
    %3 = tt.addptr %1, %c1_i32 : !tt.ptr<i32>, i32
    %4 = tt.load %3 : !tt.ptr<i32>
    %5 = tt.get_program_id y : i32
    %6 = arith.muli %5, %c128_i32 : i32
    %7 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
    %8 = tt.splat %6 : i32 -> tensor<128xi32>
    %9 = arith.addi %8, %7 : tensor<128xi32>
    %10 = scf.for %arg6 = %2 to %4 step %c16_i32 iter_args(%arg7 = %cst) -> (tensor<128xf32>)  : i32 {
      %22 = tt.make_range {end = 16 : i32, start = 0 : i32} : tensor<16xi32>
      %23 = tt.splat %arg6 : i32 -> tensor<16xi32>
      %24 = arith.addi %23, %22 : tensor<16xi32>
      %25 = tt.splat %4 : i32 -> tensor<16xi32>
      %26 = arith.cmpi slt, %24, %25 : tensor<16xi32>
      %27 = tt.splat %arg1 : !tt.ptr<i64> -> tensor<16x!tt.ptr<i64>>
      %28 = tt.addptr %27, %24 : tensor<16x!tt.ptr<i64>>, tensor<16xi32>
      %29 = tt.load %28, %26, %cst_1 : tensor<16x!tt.ptr<i64>>
      %30 = tt.splat %arg3 : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
      %31 = tt.addptr %30, %24 : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
      %32 = tt.load %31, %26, %cst_2 : tensor<16x!tt.ptr<f32>>
      %33 = tt.expand_dims %24 {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
      %34 = tt.splat %4 : i32 -> tensor<16x1xi32>
      %35 = arith.cmpi slt, %33, %34 : tensor<16x1xi32>
      %36 = tt.expand_dims %9 {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
      %37 = tt.splat %arg5 : i32 -> tensor<1x128xi32>
      %38 = arith.cmpi slt, %36, %37 : tensor<1x128xi32>
      %39 = tt.broadcast %35 : tensor<16x1xi1> -> tensor<16x128xi1>
      %40 = tt.broadcast %38 : tensor<1x128xi1> -> tensor<16x128xi1>
      %41 = arith.andi %39, %40 : tensor<16x128xi1>
      %42 = tt.expand_dims %29 {axis = 1 : i32} : tensor<16xi64> -> tensor<16x1xi64>
      %43 = arith.extsi %arg5 : i32 to i64
      %44 = tt.splat %43 : i64 -> tensor<16x1xi64>
      %45 = arith.muli %42, %44 : tensor<16x1xi64>
      %46 = tt.splat %arg0 : !tt.ptr<f16> -> tensor<16x1x!tt.ptr<f16>>
      %47 = tt.addptr %46, %45 : tensor<16x1x!tt.ptr<f16>>, tensor<16x1xi64>
      %48 = tt.broadcast %47 : tensor<16x1x!tt.ptr<f16>> -> tensor<16x128x!tt.ptr<f16>>
      %49 = tt.broadcast %36 : tensor<1x128xi32> -> tensor<16x128xi32>
      %50 = tt.addptr %48, %49 : tensor<16x128x!tt.ptr<f16>>, tensor<16x128xi32>
      %51 = tt.load %50, %41, %cst_0 : tensor<16x128x!tt.ptr<f16>>
      %52 = arith.extf %51 : tensor<16x128xf16> to tensor<16x128xf32>
      %53 = tt.expand_dims %32 {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %54 = tt.broadcast %53 : tensor<16x1xf32> -> tensor<16x128xf32>
      %55 = arith.mulf %52, %54 : tensor<16x128xf32>
      %56 = "tt.reduce"(%55) <{axis = 0 : i32}> ({
      ^bb0(%arg8: f32, %arg9: f32):
        %58 = arith.addf %arg8, %arg9 : f32
        tt.reduce.return %58 : f32
      }) : (tensor<16x128xf32>) -> tensor<128xf32>
      %57 = arith.addf %arg7, %56 : tensor<128xf32>
      scf.yield %57 : tensor<128xf32>
    }
    %11 = tt.splat %arg5 : i32 -> tensor<128xi32>
    %12 = arith.cmpi slt, %9, %11 : tensor<128xi32>
    %13 = arith.muli %0, %arg5 : i32
    %14 = tt.addptr %arg4, %13 : !tt.ptr<f32>, i32
    %15 = tt.splat %14 : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
    %16 = tt.addptr %15, %9 : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
    %17 = arith.subi %4, %2 : i32
    %18 = arith.maxsi %17, %c1_i32 : i32
    %19 = arith.sitofp %18 : i32 to f32
    %20 = tt.splat %19 : f32 -> tensor<128xf32>
    %21 = arith.divf %10, %20 : tensor<128xf32>
    tt.store %16, %21, %12 : tensor<128x!tt.ptr<f32>>
    tt.return
  }
}
