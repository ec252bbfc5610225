module {
  tt.func public @matmul_mx(%arg0: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<i8> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<i8> {tt.divisibility = 16 : i32}, %arg3: !tt.ptr<i8> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg4: !tt.ptr<bf16> {tt.divisibility = 16 : i32, tt.tensor_kind = 1 : i32}, %arg5: i32 {tt.divisibility = 16 : i32}, %arg6: i32 {tt.divisibility = 16 : i32}, %arg7: i32 {tt.divisibility = 16 : i32}, %arg8: i32 {tt.divisibility = 16 : i32}, %arg9: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %c0_i32 = arith.constant 0 : i32
    %cst_0 = arith.constant dense<128> : tensor<128x128xi32>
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
    %15 = tt.expand_dims %2 {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
    %16 = tt.broadcast %14 : tensor<128x1x!tt.ptr<i8>> -> tensor<128x128x!tt.ptr<i8>>
    %17 = tt.broadcast %15 : tensor<1x128xi32> -> tensor<128x128xi32>
    %18 = tt.addptr %16, %17 : tensor<128x128x!tt.ptr<i8>>, tensor<128x128xi32>
    %19 = tt.expand_dims %2 {axis = 1 : i32} : tensor<128xi32> -> tensor<128x1xi32>
    %20 = tt.splat %arg2 : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>>
    %21 = tt.addptr %20, %19 : tensor<128x1x!tt.ptr<i8>>, tensor<128x1xi32>
    %22 = tt.expand_dims %8 {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
    %23 = tt.splat %arg8 : i32 -> tensor<1x128xi32>
    %24 = arith.muli %22, %23 : tensor<1x128xi32>
    %25 = tt.broadcast %21 : tensor<128x1x!tt.ptr<i8>> -> tensor<128x128x!tt.ptr<i8>>
    %26 = tt.broadcast %24 : tensor<1x128xi32> -> tensor<128x128xi32>
    %27 = tt.addptr %25, %26 : tensor<128x128x!tt.ptr<i8>>, tensor<128x128xi32>
    %28:3 = scf.for %arg10 = %c0_i32 to %arg6 step %c128_i32 iter_args(%arg11 = %18, %arg12 = %27, %arg13 = %cst) -> (tensor<128x128x!tt.ptr<i8>>, tensor<128x128x!tt.ptr<i8>>, tensor<128x128xf32>)  : i32 {
      %37 = tt.splat %arg9 : i32 -> tensor<128x1xi32>
      %38 = arith.muli %10, %37 : tensor<128x1xi32>
      %39 = tt.splat %arg1 : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>>
      %40 = tt.addptr %39, %38 : tensor<128x1x!tt.ptr<i8>>, tensor<128x1xi32>
      %41 = arith.divsi %arg10, %c32_i32 : i32
      %42 = tt.splat %41 : i32 -> tensor<4xi32>
      %43 = arith.addi %42, %9 : tensor<4xi32>
      %44 = tt.expand_dims %43 {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
      %45 = tt.broadcast %40 : tensor<128x1x!tt.ptr<i8>> -> tensor<128x4x!tt.ptr<i8>>
      %46 = tt.broadcast %44 : tensor<1x4xi32> -> tensor<128x4xi32>
      %47 = tt.addptr %45, %46 : tensor<128x4x!tt.ptr<i8>>, tensor<128x4xi32>
      %48 = tt.load %47 : tensor<128x4x!tt.ptr<i8>>
      %49 = tt.expand_dims %8 {axis = 1 : i32} : tensor<128xi32> -> tensor<128x1xi32>
      %50 = arith.muli %49, %37 : tensor<128x1xi32>
      %51 = tt.splat %arg3 : !tt.ptr<i8> -> tensor<128x1x!tt.ptr<i8>>
      %52 = tt.addptr %51, %50 : tensor<128x1x!tt.ptr<i8>>, tensor<128x1xi32>
      %53 = tt.broadcast %52 : tensor<128x1x!tt.ptr<i8>> -> tensor<128x4x!tt.ptr<i8>>
      %54 = tt.addptr %53, %46 : tensor<128x4x!tt.ptr<i8>>, tensor<128x4xi32>
      %55 = tt.load %54 : tensor<128x4x!tt.ptr<i8>>
      %56 = tt.load %arg11 : tensor<128x128x!tt.ptr<i8>>
      %57 = tt.load %arg12 : tensor<128x128x!tt.ptr<i8>>
      %58 = tt.bitcast %56 : tensor<128x128xi8> -> tensor<128x128xf8E4M3FN>
      %59 = tt.bitcast %57 : tensor<128x128xi8> -> tensor<128x128xf8E4M3FN>
      %60 = tt.dot_scaled %58 scale %48, %59 scale %55, %arg13 lhs = e4m3 rhs = e4m3 {fastMath = false} : tensor<128x128xf8E4M3FN>, tensor<128x4xi8> * tensor<128x128xf8E4M3FN>, tensor<128x4xi8> -> tensor<128x128xf32>
      %61 = tt.addptr %arg11, %cst_0 : tensor<128x128x!tt.ptr<i8>>, tensor<128x128xi32>
      %62 = tt.addptr %arg12, %cst_0 : tensor<128x128x!tt.ptr<i8>>, tensor<128x128xi32>
      scf.yield %61, %62, %60 : tensor<128x128x!tt.ptr<i8>>, tensor<128x128x!tt.ptr<i8>>, tensor<128x128xf32>
    }
    %29 = tt.splat %arg5 : i32 -> tensor<128x1xi32>
    %30 = arith.muli %10, %29 : tensor<128x1xi32>
    %31 = tt.splat %arg4 : !tt.ptr<bf16> -> tensor<128x1x!tt.ptr<bf16>>
    %32 = tt.addptr %31, %30 : tensor<128x1x!tt.ptr<bf16>>, tensor<128x1xi32>
    %33 = tt.broadcast %32 : tensor<128x1x!tt.ptr<bf16>> -> tensor<128x128x!tt.ptr<bf16>>
    %34 = tt.broadcast %22 : tensor<1x128xi32> -> tensor<128x128xi32>
    %35 = tt.addptr %33, %34 : tensor<128x128x!tt.ptr<bf16>>, tensor<128x128xi32>
    %36 = arith.truncf %28#2 : tensor<128x128xf32> to tensor<128x128xbf16>
    tt.store %35, %36 : tensor<128x128x!tt.ptr<bf16>>
    tt.return
  }
}
