module {
  tt.func public @compare_and_swap(%arg0: !tt.ptr<i32> {tt.tensor_kind = 2 : i32}, %arg1: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %3 = tt.splat %arg0 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %4 = tt.addptr %3, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %5 = tt.atomic_cas acq_rel, gpu, %4, %cst, %0 : (tensor<64x!tt.ptr<i32>>, tensor<64xi32>, tensor<64xi32>) -> tensor<64xi32>
    tt.store %2, %5 : tensor<64x!tt.ptr<i32>>
    tt.return
  }
}
