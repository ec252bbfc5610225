module {
  tt.func public @matmul_f32(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg1: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %arg2: !tt.ptr<f32> {tt.divisibility = 16 : i32, tt.tensor_kind = 1 : i32}, %arg3: i32 {tt.divisibility = 16 : i32}, %arg4: i32 {tt.divisibility = 16 : i32}, %arg5: i32 {tt.divisibility = 16 : i32}, %arg6: i32 {tt.divisibility = 16 : i32}, %arg7: i32 {tt.divisibility = 16 : i32}, %arg8: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<64x64xf32>
    %c63_i32 = arith.constant 63 : i32
    %c8_i32 = arith.constant 8 : i32
    %c0_i32 = arith.constant 0 : i32
    %cst_0 = arith.constant dense<32> : tensor<64x32xi32>
    %cst_1 = arith.constant dense<0.000000e+00> : tensor<32x64xf32>
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<64x32xf32>
    %c32_i32 = arith.constant 32 : i32
    %c64_i32 = arith.constant 64 : i32
    %0 = tt.get_program_id x : i32
    %1 = arith.addi %arg4, %c63_i32 : i32
    %2 = arith.divsi %1, %c64_i32 : i32
    %3 = arith.muli %2, %c8_i32 : i32
    %4 = arith.divsi %0, %3 : i32
    %5 = arith.muli %4, %c8_i32 : i32
    %6 = arith.addi %arg3, %c63_i32 : i32
    %7 = arith.divsi %6, %c64_i32 : i32
    %8 = arith.subi %7, %5 : i32
    %9 = arith.minsi %8, %c8_i32 : i32
    %10 = arith.remsi %0, %3 : i32
    %11 = arith.remsi %10, %9 : i32
    %12 = arith.addi %5, %11 : i32
    %13 = arith.divsi %10, %9 : i32
    %14 = arith.muli %12, %c64_i32 : i32
    %15 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %16 = tt.splat %14 : i32 -> tensor<64xi32>
    %17 = arith.addi %16, %15 : tensor<64xi32>
    %18 = arith.muli %13, %c64_i32 : i32
    %19 = tt.splat %18 : i32 -> tensor<64xi32>
    %20 = arith.addi %19, %15 : tensor<64xi32>
    %21 = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<32xi32>
    %22 = tt.expand_dims %17 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %23 = tt.splat %arg6 : i32 -> tensor<64x1xi32>
    %24 = arith.muli %22, %23 : tensor<64x1xi32>
    %25 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
    %26 = tt.addptr %25, %24 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
    %27 = tt.expand_dims %21 {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %28 = tt.broadcast %26 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x32x!tt.ptr<f32>>
    %29 = tt.broadcast %27 : tensor<1x32xi32> -> tensor<64x32xi32>
    %30 = tt.addptr %28, %29 : tensor<64x32x!tt.ptr<f32>>, tensor<64x32xi32>
    %31 = tt.expand_dims %21 {axis = 1 : i32} : tensor<32xi32> -> tensor<32x1xi32>
    %32 = tt.splat %arg7 : i32 -> tensor<32x1xi32>
    %33 = arith.muli %31, %32 : tensor<32x1xi32>
    %34 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<32x1x!tt.ptr<f32>>
    %35 = tt.addptr %34, %33 : tensor<32x1x!tt.ptr<f32>>, tensor<32x1xi32>
    %36 = tt.expand_dims %20 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %37 = tt.broadcast %35 : tensor<32x1x!tt.ptr<f32>> -> tensor<32x64x!tt.ptr<f32>>
    %38 = tt.broadcast %36 : tensor<1x64xi32> -> tensor<32x64xi32>
    %39 = tt.addptr %37, %38 : tensor<32x64x!tt.ptr<f32>>, tensor<32x64xi32>
    %40:3 = scf.for %arg9 = %c0_i32 to %arg5 step %c32_i32 iter_args(%arg10 = %30, %arg11 = %39, %arg12 = %cst) -> (tensor<64x32x!tt.ptr<f32>>, tensor<32x64x!tt.ptr<f32>>, tensor<64x64xf32>)  : i32 {
      %55 = tt.splat %arg9 : i32 -> tensor<32xi32>
      %56 = arith.addi %55, %21 : tensor<32xi32>
      %57 = tt.splat %arg5 : i32 -> tensor<32xi32>
      %58 = arith.cmpi slt, %56, %57 : tensor<32xi32>
      %59 = tt.splat %arg3 : i32 -> tensor<64x1xi32>
      %60 = arith.cmpi slt, %22, %59 : tensor<64x1xi32>
      %61 = tt.expand_dims %58 {axis = 0 : i32} : tensor<32xi1> -> tensor<1x32xi1>
      %62 = tt.broadcast %60 : tensor<64x1xi1> -> tensor<64x32xi1>
      %63 = tt.broadcast %61 : tensor<1x32xi1> -> tensor<64x32xi1>
      %64 = arith.andi %62, %63 : tensor<64x32xi1>
      %65 = tt.load %arg10, %64, %cst_2 : tensor<64x32x!tt.ptr<f32>>
      %66 = tt.expand_dims %58 {axis = 1 : i32} : tensor<32xi1> -> tensor<32x1xi1>
      %67 = tt.splat %arg4 : i32 -> tensor<1x64xi32>
      %68 = arith.cmpi slt, %36, %67 : tensor<1x64xi32>
      %69 = tt.broadcast %66 : tensor<32x1xi1> -> tensor<32x64xi1>
      %70 = tt.broadcast %68 : tensor<1x64xi1> -> tensor<32x64xi1>
      %71 = arith.andi %69, %70 : tensor<32x64xi1>
      %72 = tt.load %arg11, %71, %cst_1 : tensor<32x64x!tt.ptr<f32>>
      %73 = tt.dot %65, %72, %arg12, inputPrecision = tf32x3 : tensor<64x32xf32> * tensor<32x64xf32> -> tensor<64x64xf32>
      %74 = tt.addptr %arg10, %cst_0 : tensor<64x32x!tt.ptr<f32>>, tensor<64x32xi32>
      %75 = arith.muli %arg7, %c32_i32 : i32
      %76 = tt.splat %75 : i32 -> tensor<32x64xi32>
      %77 = tt.addptr %arg11, %76 : tensor<32x64x!tt.ptr<f32>>, tensor<32x64xi32>
      scf.yield %74, %77, %73 : tensor<64x32x!tt.ptr<f32>>, tensor<32x64x!tt.ptr<f32>>, tensor<64x64xf32>
    }
    %41 = tt.splat %arg3 : i32 -> tensor<64x1xi32>
    %42 = arith.cmpi slt, %22, %41 : tensor<64x1xi32>
    %43 = tt.splat %arg4 : i32 -> tensor<1x64xi32>
    %44 = arith.cmpi slt, %36, %43 : tensor<1x64xi32>
    %45 = tt.broadcast %42 : tensor<64x1xi1> -> tensor<64x64xi1>
    %46 = tt.broadcast %44 : tensor<1x64xi1> -> tensor<64x64xi1>
    %47 = arith.andi %45, %46 : tensor<64x64xi1>
    %48 = tt.splat %arg8 : i32 -> tensor<64x1xi32>
    %49 = arith.muli %22, %48 : tensor<64x1xi32>
    %50 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<64x1x!tt.ptr<f32>>
    %51 = tt.addptr %50, %49 : tensor<64x1x!tt.ptr<f32>>, tensor<64x1xi32>
    %52 = tt.broadcast %51 : tensor<64x1x!tt.ptr<f32>> -> tensor<64x64x!tt.ptr<f32>>
    %53 = tt.broadcast %36 : tensor<1x64xi32> -> tensor<64x64xi32>
    %54 = tt.addptr %52, %53 : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    tt.store %54, %40#2, %47 : tensor<64x64x!tt.ptr<f32>>
    tt.return
  }
}
