module {
  tt.func public @clamped_iota(%arg0: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}, %arg1: i32) attributes {noinline = false} {
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : i32 -> tensor<64xi32>
    %2 = arith.cmpi slt, %0, %1 : tensor<64xi32>
    %3 = arith.select %2, %0, %1 : tensor<64xi1>, tensor<64xi32>
    %4 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %5 = tt.addptr %4, %3 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    tt.store %5, %3 : tensor<64x!tt.ptr<i32>>
    tt.return
  }
}
