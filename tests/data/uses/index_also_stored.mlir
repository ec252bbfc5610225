module {
  tt.func public @index_also_stored(%arg0: !tt.ptr<i32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<2> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %3 = tt.load %2 : tensor<64x!tt.ptr<i32>>
    %4 = tt.splat %arg2 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %5 = tt.addptr %4, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %6 = arith.muli %3, %cst : tensor<64xi32>
    %7 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %8 = tt.addptr %7, %6 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %9 = tt.load %8 : tensor<64x!tt.ptr<i32>>
    %10 = arith.addi %9, %3 : tensor<64xi32>
    tt.store %5, %10 : tensor<64x!tt.ptr<i32>>
    tt.return
  }
}
