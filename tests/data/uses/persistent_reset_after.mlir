module {
  tt.func public @matmul_persistent(%arg0: !tt.ptr<f16> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f16> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<f16> {tt.divisibility = 16 : i32, tt.tensor_kind = 1 : i32}, %arg3: i32 {tt.divisibility = 16 : i32}, %arg4: i32 {tt.divisibility = 16 : i32}, %arg5: i32 {tt.divisibility = 16 : i32}, %arg6: i32 {tt.divisibility = 16 : i32}, %arg7: i32 {tt.divisibility = 16 : i32}, %arg8: i32 {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %c8_i32 = arith.constant 8 : i32
    %cst = arith.constant dense<0.000000e+00> : tensor<128x128xf32>
    %c127_i32 = arith.constant 127 : i32
    %c63_i32 = arith.constant 63 : i32
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<64x128xf16>
    %cst_1 = arith.constant dense<0.000000e+00> : tensor<128x64xf16>
    %c0_i32 = arith.constant 0 : i32
    %c64_i32 = arith.constant 64 : i32
    %c128_i32 = arith.constant 128 : i32
    %c1_i32 = arith.constant 1 : i32
    %0 = tt.get_program_id x : i32
    %1 = tt.get_num_programs x : i32
    %2 = arith.addi %arg5, %c63_i32 : i32
    %3 = arith.divsi %2, %c64_i32 : i32
    %4 = arith.addi %arg3, %c127_i32 : i32
    %5 = arith.divsi %4, %c128_i32 : i32
    %6 = arith.addi %arg4, %c127_i32 : i32
    %7 = arith.divsi %6, %c128_i32 : i32
    %8 = arith.muli %5, %7 : i32
    %9 = arith.subi %8, %0 : i32
    %10 = arith.subi %1, %c1_i32 : i32
    %11 = arith.addi %9, %10 : i32
    %12 = arith.divsi %11, %1 : i32
    %13 = arith.muli %12, %3 : i32
    %14 = scf.for %arg9 = %c0_i32 to %13 step %c1_i32 iter_args(%arg10 = %cst) -> (tensor<128x128xf32>)  : i32 {
      %15 = arith.remsi %arg9, %3 : i32
      %16 = arith.divsi %arg9, %3 : i32
      %17 = arith.muli %16, %1 : i32
      %18 = arith.addi %0, %17 : i32
      %19 = arith.muli %7, %c8_i32 : i32
      %20 = arith.divsi %18, %19 : i32
      %21 = arith.muli %20, %c8_i32 : i32
      %22 = arith.subi %5, %21 : i32
      %23 = arith.minsi %22, %c8_i32 : i32
      %24 = arith.remsi %18, %19 : i32
      %25 = arith.remsi %24, %23 : i32
      %26 = arith.addi %21, %25 : i32
      %27 = arith.divsi %24, %23 : i32
      %28 = arith.muli %26, %c128_i32 : i32
      %29 = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
      %30 = tt.splat %28 : i32 -> tensor<128xi32>
      %31 = arith.addi %30, %29 : tensor<128xi32>
      %32 = arith.muli %27, %c128_i32 : i32
      %33 = tt.splat %32 : i32 -> tensor<128xi32>
      %34 = arith.addi %33, %29 : tensor<128xi32>
      %35 = arith.muli %15, %c64_i32 : i32
      %36 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
      %37 = tt.splat %35 : i32 -> tensor<64xi32>
      %38 = arith.addi %37, %36 : tensor<64xi32>
      %39 = tt.expand_dims %31 {axis = 1 : i32} : tensor<128xi32> -> tensor<128x1xi32>
      %40 = tt.splat %arg3 : i32 -> tensor<128x1xi32>
      %41 = arith.cmpi slt, %39, %40 : tensor<128x1xi32>
      %42 = tt.expand_dims %38 {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
      %43 = tt.splat %arg5 : i32 -> tensor<1x64xi32>
      %44 = arith.cmpi slt, %42, %43 : tensor<1x64xi32>
      %45 = tt.broadcast %41 : tensor<128x1xi1> -> tensor<128x64xi1>
      %46 = tt.broadcast %44 : tensor<1x64xi1> -> tensor<128x64xi1>
      %47 = arith.andi %45, %46 : tensor<128x64xi1>
      %48 = tt.splat %arg6 : i32 -> tensor<128x1xi32>
      %49 = arith.muli %39, %48 : tensor<128x1xi32>
      %50 = tt.splat %arg0 : !tt.ptr<f16> -> tensor<128x1x!tt.ptr<f16>>
      %51 = tt.addptr %50, %49 : tensor<128x1x!tt.ptr<f16>>, tensor<128x1xi32>
      %52 = tt.broadcast %51 : tensor<128x1x!tt.ptr<f16>> -> tensor<128x64x!tt.ptr<f16>>
      %53 = tt.broadcast %42 : tensor<1x64xi32> -> tensor<128x64xi32>
      %54 = tt.addptr %52, %53 : tensor<128x64x!tt.ptr<f16>>, tensor<128x64xi32>
      %55 = tt.load %54, %47, %cst_1 : tensor<128x64x!tt.ptr<f16>>
      %56 = tt.expand_dims %38 {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
      %57 = tt.splat %arg5 : i32 -> tensor<64x1xi32>
      %58 = arith.cmpi slt, %56, %57 : tensor<64x1xi32>
      %59 = tt.expand_dims %34 {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
      %60 = tt.splat %arg4 : i32 -> tensor<1x128xi32>
      %61 = arith.cmpi slt, %59, %60 : tensor<1x128xi32>
      %62 = tt.broadcast %58 : tensor<64x1xi1> -> tensor<64x128xi1>
      %63 = tt.broadcast %61 : tensor<1x128xi1> -> tensor<64x128xi1>
      %64 = arith.andi %62, %63 : tensor<64x128xi1>
      %65 = tt.splat %arg7 : i32 -> tensor<64x1xi32>
      %66 = arith.muli %56, %65 : tensor<64x1xi32>
      %67 = tt.splat %arg1 : !tt.ptr<f16> -> tensor<64x1x!tt.ptr<f16>>
      %68 = tt.addptr %67, %66 : tensor<64x1x!tt.ptr<f16>>, tensor<64x1xi32>
      %69 = tt.broadcast %68 : tensor<64x1x!tt.ptr<f16>> -> tensor<64x128x!tt.ptr<f16>>
      %70 = tt.broadcast %59 : tensor<1x128xi32> -> tensor<64x128xi32>
      %71 = tt.addptr %69, %70 : tensor<64x128x!tt.ptr<f16>>, tensor<64x128xi32>
      %72 = tt.load %71, %64, %cst_0 : tensor<64x128x!tt.ptr<f16>>
      %73 = tt.dot %55, %72, %arg10, inputPrecision = tf32 : tensor<128x64xf16> * tensor<64x128xf16> -> tensor<128x128xf32>
      %74 = arith.subi %3, %c1_i32 : i32
      %75 = arith.cmpi eq, %15, %74 : i32
      %76 = arith.select %75, %cst, %73 : tensor<128x128xf32>
      scf.if %75 {
        %77 = tt.broadcast %41 : tensor<128x1xi1> -> tensor<128x128xi1>
        %78 = tt.broadcast %61 : tensor<1x128xi1> -> tensor<128x128xi1>
        %79 = arith.andi %77, %78 : tensor<128x128xi1>
        %80 = tt.splat %arg8 : i32 -> tensor<128x1xi32>
        %81 = arith.muli %39, %80 : tensor<128x1xi32>
        %82 = tt.splat %arg2 : !tt.ptr<f16> -> tensor<128x1x!tt.ptr<f16>>
        %83 = tt.addptr %82, %81 : tensor<128x1x!tt.ptr<f16>>, tensor<128x1xi32>
        %84 = tt.broadcast %83 : tensor<128x1x!tt.ptr<f16>> -> tensor<128x128x!tt.ptr<f16>>
        %85 = tt.broadcast %59 : tensor<1x128xi32> -> tensor<128x128xi32>
        %86 = tt.addptr %84, %85 : tensor<128x128x!tt.ptr<f16>>, tensor<128x128xi32>
        %87 = arith.truncf %73 : tensor<128x128xf32> to tensor<128x128xf16>
        tt.store %86, %87, %79 : tensor<128x128x!tt.ptr<f16>>
      }
      scf.yield %76 : tensor<128x128xf32>
    }
    tt.return
  }
}
