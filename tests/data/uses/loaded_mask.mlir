module {
  tt.func public @loaded_mask(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i8> {tt.tensor_kind = 0 : i32}, %arg2: !tt.ptr<f32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %cst = arith.constant dense<0> : tensor<64xi32>
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : !tt.ptr<i8> -> tensor<64x!tt.ptr<i8>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<i8>>, tensor<64xi32>
    %3 = tt.load %2 : tensor<64x!tt.ptr<i8>>
    %4 = arith.extsi %3 : tensor<64xi8> to tensor<64xi32>
    %5 = arith.cmpi ne, %4, %cst : tensor<64xi32>
    %6 = tt.splat %arg2 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %7 = tt.addptr %6, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %8 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %9 = tt.addptr %8, %0 : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %10 = tt.load %9 : tensor<64x!tt.ptr<f32>>
    tt.store %7, %10, %5 : tensor<64x!tt.ptr<f32>>
    tt.return
  }
}
