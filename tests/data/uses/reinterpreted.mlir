module {
  tt.func public @reinterpreted(%arg0: !tt.ptr<f32> {tt.tensor_kind = 0 : i32}, %arg1: !tt.ptr<i32> {tt.tensor_kind = 1 : i32}) attributes {noinline = false} {
    %0 = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %1 = tt.splat %arg1 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %2 = tt.addptr %1, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %3 = tt.bitcast %arg0 : !tt.ptr<f32> -> !tt.ptr<i32>
    %4 = tt.splat %3 : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
    %5 = tt.addptr %4, %0 : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
    %6 = tt.load %5 : tensor<64x!tt.ptr<i32>>
    tt.store %2, %6 : tensor<64x!tt.ptr<i32>>
    tt.return
  }
}
