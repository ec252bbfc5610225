module {
  tt.func public @iota(%arg0: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}, %arg1: i32) attributes {noinline = false} {
    %c64_i32 = arith.constant 64 : i32
    %0 = tt.get_program_id x : i32
    %1 = arith.muli %0, %c64_i32 : i32
    %2 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %3 = tt.splat %1 : i32 -> tensor<64xi32>
    %4 = arith.addi %3, %2 : tensor<64xi32>
    %5 = tt.splat %arg1 : i32 -> tensor<64xi32>
    %6 = arith.cmpi slt, %4, %5 : tensor<64xi32>
    %7 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %8 = tt.addptr %7, %4 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    tt.store %8, %4, %6 : tensor<64x!tt.ptr<i32>>
    tt.return
  }
}
