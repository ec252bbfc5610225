module {
  tt.func public @copy_loop(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}, %arg2: i32) attributes {noinline = false} {
    %c0_i32 = arith.constant 0 : i32
    %c64_i32 = arith.constant 64 : i32
    scf.for %arg3 = %c0_i32 to %arg2 step %c64_i32  : i32 {
      %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
      %1 = tt.splat %arg3 : i32 -> tensor<64xi32>
      %2 = arith.addi %1, %0 : tensor<64xi32>
      %3 = tt.splat %arg2 : i32 -> tensor<64xi32>
      %4 = arith.cmpi slt, %2, %3 : tensor<64xi32>
      %5 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
      %6 = tt.addptr %5, %2 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
      %7 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
      %8 = tt.addptr %7, %2 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
      %9 = tt.load %8, %4 : tensor<64x!tt.ptr<f32>>
      tt.store %6, %9, %4 : tensor<64x!tt.ptr<f32>>
    }
    tt.return
  }
}
