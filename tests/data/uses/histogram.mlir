module {
  tt.func public @histogram(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.divisibility = 16 : i32, tt.tensor_kind = 2 : i32}, %arg2: i32, %arg3: f32, %arg4: f32, %arg5: i32) attributes {noinline = false} {
    %cst = arith.constant dense<1> : tensor<1024xi32>
    %cst_0 = arith.constant dense<0> : tensor<1024xi32>
    %cst_1 = arith.constant dense<0.000000e+00> : tensor<1024xf32>
    %c1024_i32 = arith.constant 1024 : i32
    %0 = tt.get_program_id x : i32
    %1 = arith.muli %0, %c1024_i32 : i32
    %2 = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
    %3 = tt.splat %1 : i32 -> tensor<1024xi32>
    %4 = arith.addi %3, %2 : tensor<1024xi32>
    %5 = tt.splat %arg2 : i32 -> tensor<1024xi32>
    %6 = arith.cmpi slt, %4, %5 : tensor<1024xi32>
    %7 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
    %8 = tt.addptr %7, %4 : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
    %9 = tt.load %8, %6, %cst_1 : tensor<1024x!tt.ptr<f32>>
    %10 = tt.splat %arg3 : f32 -> tensor<1024xf32>
    %11 = arith.subf %9, %10 : tensor<1024xf32>
    %12 = tt.splat %arg4 : f32 -> tensor<1024xf32>
    %13 = arith.mulf %11, %12 : tensor<1024xf32>
    %14 = math.floor %13 : tensor<1024xf32>
    %15 = arith.fptosi %14 : tensor<1024xf32> to tensor<1024xi32>
    %16 = arith.cmpi sge, %15, %cst_0 : tensor<1024xi32>
    %17 = arith.andi %6, %16 : tensor<1024xi1>
    %18 = tt.splat %arg5 : i32 -> tensor<1024xi32>
    %19 = arith.cmpi slt, %15, %18 : tensor<1024xi32>
    %20 = arith.andi %17, %19 : tensor<1024xi1>
    %21 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<1024x!tt.ptr<i32>>
    %22 = tt.addptr %21, %15 : tensor<1024x!tt.ptr<i32>>, tensor<1024xi32>
    %23 = tt.atomic_rmw add, relaxed, gpu, %22, %cst, %20 : (tensor<1024x!tt.ptr<i32>>, tensor<1024xi32>, tensor<1024xi1>) -> tensor<1024xi32>
    tt.return
  }
}
