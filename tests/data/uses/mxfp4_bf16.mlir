module {
  tt.func public @matmul_mx(%arg0: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<i8> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<bf16> {tt.divisibility = 16 : i32}, %arg3: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %arg4: !tt.ptr<bf16> {tt.divisibility = 16 : i32, tt.tensor_kind = 1 : i32}, %arg5: i32 {tt.divisibility = 16 : i32}, %arg6: i32 {tt.divisibility = 16 : i32}, %arg7: i32 {tt.divisibility = 16 : i32}, %arg8: i32 {tt.divisibility = 16 : i32}, %arg9: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %c0_i32 = arith.constant 0 : i32
    %cst_0 = arith.constant dense<128> : tensor<128x128xi32>
    %cst_1 = arith.constant dense<64> : tensor<128x64xi32>
    %c32_i32 = arith.constant 32 : i32
    %c128_i32 = arith.constant 128 : i32
    %0 = tt.get_program_id x : i32
    %1 = arith.muli %0, %c128_i32 : i32
    %2 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
    %3 = tt.splat %1 : i32 -> tensor<128xi32>
    %4 = arith.addi %3, %2 : tensor<128xi32>
    %5 = tt.get_program_id y : i32
    %6 = arith.muli %5, %c128_i32 : i32
    %7 = tt.splat %6 : i32 -> tensor<128xi32>
    %8 = arith.addi %7, %2 : tensor<128xi32>
    %9 = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32>
    %10 = tt.expand_dims %4 {axis = 1 : i32} : tensor<128xi32> -> tensor<128x1xi32>
    %11 = tt.splat %arg7 : i32 -> tensor<128x1xi32>
    %12 = arith.muli %10, %11 : tensor<128x1xi32>
    %13 = tt.splat %arg0 : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>>
    %14 = tt.addptr %13, %12 : tensor<128x1x!tt.ptr<i8>>, tensor<128x1xi32>
    %15 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %16 = tt.expand_dims %15 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %17 = tt.broadcast %14 : tensor<128x1x!tt.ptr<i8>> -> tensor<128x64x!tt.ptr<i8>>
    %18 = tt.broadcast %16 : tensor<1x64xi32> -> tensor<128x64xi32>
    %19 = tt.addptr %17, %18 : tensor<128x64x!tt.ptr<i8>>, tensor<128x64xi32>
    %20 = tt.expand_dims %2 {axis = 1 : i32} : tensor<128xi32> -> tensor<128x1xi32>
    %21 = tt.splat %arg2 : !tt.ptr<bf16> -> tensor<128x1x!tt.ptr<bf16>>
    %22 = tt.addptr %21, %20 : tensor<128x1x!tt.ptr<bf16>>, tensor<128x1xi32>
    %23 = tt.expand_dims %8 {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
    %24 = tt.splat %arg8 : i32 -> tensor<1x128xi32>
    %25 = arith.muli %23, %24 : tensor<1x128xi32>
    %26 = tt.broadcast %22 : tensor<128x1x!tt.ptr<bf16>> -> tensor<128x128x!tt.ptr<bf16>>
    %27 = tt.broadcast %25 : tensor<1x128xi32> -> tensor<128x128xi32>
    %28 = tt.addptr %26, %27 : tensor<128x128x!tt.ptr<bf16>>, tensor<128x128xi32>
    %29:3 = scf.for %arg10 = %c0_i32 to %arg6 step %c128_i32 iter_args(%arg11 = %19, %arg12 = %28, %arg13 = %cst) -> (tensor<128x64x!tt.ptr<i8>>, tensor<128x128x!tt.ptr<bf16>>, tensor<128x128xf32>)  : i32 {
      %38 = tt.splat %arg9 : i32 -> tensor<128x1xi32>
      %39 = arith.muli %10, %38 : tensor<128x1xi32>
      %40 = tt.splat %arg1 : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>>
      %41 = tt.addptr %40, %39 : tensor<128x1x!tt.ptr<i8>>, tensor<128x1xi32>
      %42 = arith.divsi %arg10, %c32_i32 : i32
      %43 = tt.splat %42 : i32 -> tensor<4xi32>
      %44 = arith.addi %43, %9 : tensor<4xi32>
      %45 = tt.expand_dims %44 {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
      %46 = tt.broadcast %41 : tensor<128x1x!tt.ptr<i8>> -> tensor<128x4x!tt.ptr<i8>>
      %47 = tt.broadcast %45 : tensor<1x4xi32> -> tensor<128x4xi32>
      %48 = tt.addptr %46, %47 : tensor<128x4x!tt.ptr<i8>>, tensor<128x4xi32>
      %49 = tt.load %48 : tensor<128x4x!tt.ptr<i8>>
      %50 = tt.load %arg11 : tensor<128x64x!tt.ptr<i8>>
      %51 = tt.load %arg12 : tensor<128x128x!tt.ptr<bf16>>
      %52 = tt.dot_scaled %50 scale %49, %51, %arg13 lhs = e2m1 rhs = bf16 {fastMath = false} : tensor<128x64xi8>, tensor<128x4xi8> * tensor<128x128xbf16> -> tensor<128x128xf32>
      %53 = tt.addptr %arg11, %cst_1 : tensor<128x64x!tt.ptr<i8>>, tensor<128x64xi32>
      %54 = tt.addptr %arg12, %cst_0 : tensor<128x128x!tt.ptr<bf16>>, tensor<128x128xi32>
      scf.yield %53, %54, %52 : tensor<128x64x!tt.ptr<i8>>, tensor<128x128x!tt.ptr<bf16>>, tensor<128x128xf32>
    }
    %30 = tt.splat %arg5 : i32 -> tensor<128x1xi32>
    %31 = arith.muli %10, %30 : tensor<128x1xi32>
    %32 = tt.splat %arg4 : !tt.ptr<bf16> -> tensor<128x1x!tt.ptr<bf16>>
    %33 = tt.addptr %32, %31 : tensor<128x1x!tt.ptr<bf16>>, tensor<128x1xi32>
    %34 = tt.broadcast %33 : tensor<128x1x!tt.ptr<bf16>> -> tensor<128x128x!tt.ptr<bf16>>
    %35 = tt.broadcast %23 : tensor<1x128xi32> -> tensor<128x128xi32>
    %36 = tt.addptr %34, %35 : tensor<128x128x!tt.ptr<bf16>>, tensor<128x128xi32>
    %37 = arith.truncf %29#2 : tensor<128x128xf32> to tensor<128x128xbf16>
    tt.store %36, %37 : tensor<128x128x!tt.ptr<bf16>>
    tt.return
  }
}
