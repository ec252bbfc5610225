module {
  tt.func public @carried_iota(%arg0: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}, %arg1: i32) attributes {noinline = false} {
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %cst = arith.constant dense<64> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = scf.for %arg2 = %c0_i32 to %arg1 step %c1_i32 iter_args(%arg3 = %0) -> (tensor<64xi32>)  : i32 {
      %2 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
      %3 = tt.addptr %2, %arg3 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
      tt.store %3, %arg3 : tensor<64x!tt.ptr<i32>>
      %4 = arith.addi %arg3, %cst : tensor<64xi32>
      scf.yield %4 : tensor<64xi32>
    }
    tt.return
  }
}
