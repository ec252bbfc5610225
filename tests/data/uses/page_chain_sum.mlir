module {
  tt.func public @page_chain_sum(%arg0: !tt.ptr<f32> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<i32> {tt.divisibility = 16 : i32, tt.tensor_kind = 0 : i32}, %arg3: !tt.ptr<f32> {tt.divisibility = 16 : i32, tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0.000000e+00> : tensor<256xf32>
    %c256_i32 = arith.constant 256 : i32
    %c0_i32 = arith.constant 0 : i32
    %0 = tt.get_program_id x : i32
    %1 = tt.make_range {end = 256 : i32, start = 0 : i32} : tensor<256xi32>
    %2 = tt.addptr %arg2, %0 : !tt.ptr<i32>, i32
    %3 = tt.load %2 : !tt.ptr<i32>
    %4:2 = scf.while (%arg4 = %3, %arg5 = %cst) : (i32, tensor<256xf32>) -> (i32, tensor<256xf32>) {
      %9 = arith.cmpi sge, %arg4, %c0_i32 : i32
      scf.condition(%9) %arg4, %arg5 : i32, tensor<256xf32>
    } do {
    ^bb0(%arg4: i32, %arg5: tensor<256xf32>):
      %9 = arith.muli %arg4, %c256_i32 : i32
      %10 = tt.addptr %arg0, %9 : !tt.ptr<f32>, i32
      %11 = tt.splat %10 : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
      %12 = tt.addptr %11, %1 : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
      %13 = tt.load %12 : tensor<256x!tt.ptr<f32>>
      %14 = arith.addf %arg5, %13 : tensor<256xf32>
      %15 = tt.addptr %arg1, %arg4 : !tt.ptr<i32>, i32
      %16 = tt.load %15 : !tt.ptr<i32>
      scf.yield %16, %14 : i32, tensor<256xf32>
    }
    %5 = arith.muli %0, %c256_i32 : i32
    %6 = tt.addptr %arg3, %5 : !tt.ptr<f32>, i32
    %7 = tt.splat %6 : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
    %8 = tt.addptr %7, %1 : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
    tt.store %8, %4#1 : tensor<256x!tt.ptr<f32>>
    tt.return
  }
}
