module {
  tt.func public @vector_add(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg3: i32) attributes {noinline = false} {
    %c64_i32 = arith.constant 64 : i32
    %0 = tt.get_program_id x : i32
    %1 = arith.muli %0, %c64_i32 : i32
    %2 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %3 = tt.splat %1 : i32 -> tensor<64xi32>
    %4 = arith.addi %3, %2 : tensor<64xi32>
    %5 = tt.splat %arg3 : i32 -> tensor<64xi32>
    %6 = arith.cmpi slt, %4, %5 : tensor<64xi32>
    %7 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %8 = tt.addptr %7, %4 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %9 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %10 = tt.addptr %9, %4 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %11 = tt.load %10, %6 : tensor<64x!tt.ptr<f32>>
    %12 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %13 = tt.addptr %12, %4 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %14 = tt.load %13, %6 : tensor<64x!tt.ptr<f32>>
    %15 = arith.addf %11, %14 : tensor<64xf32>
    tt.store %8, %15, %6 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
