// @fires divide-in-32-bits remainder-in-32-bits estimate-quotient divide-by-multiplying remainder-by-multiplying
tt.func @small(%Q: !tt.ptr<i64> {tt.divisibility = 16 : i32}, %R: !tt.ptr<i64> {tt.divisibility = 16 : i32}, %d: i32) {
  %c1_i32 = arith.constant 1 : i32
  %x = arith.constant dense<2097143> : tensor<1024xi32>
  %j = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %x_0 = arith.muli %j, %x : tensor<1024xi32>
  %x_1 = arith.extsi %x_0 : tensor<1024xi32> to tensor<1024xi64>
  %y = arith.shrui %d, %c1_i32 : i32
  %y_2 = arith.extui %y : i32 to i64
  %0 = tt.splat %Q : !tt.ptr<i64> -> tensor<1024x!tt.ptr<i64>>
  %1 = tt.addptr %0, %j : tensor<1024x!tt.ptr<i64>>, tensor<1024xi32>
  %2 = tt.splat %y_2 : i64 -> tensor<1024xi64>
  %3 = arith.divsi %x_1, %2 : tensor<1024xi64>
  tt.store %1, %3 : tensor<1024x!tt.ptr<i64>>
  %4 = tt.splat %R : !tt.ptr<i64> -> tensor<1024x!tt.ptr<i64>>
  %5 = tt.addptr %4, %j : tensor<1024x!tt.ptr<i64>>, tensor<1024xi32>
  %6 = arith.remsi %x_1, %2 : tensor<1024xi64>
  tt.store %5, %6 : tensor<1024x!tt.ptr<i64>>
  tt.return
}

// -----
// The divisor may be negative, or large.
// @quiet divide-in-32-bits remainder-in-32-bits estimate-quotient divide-by-multiplying remainder-by-multiplying
tt.func @signed(%Q: !tt.ptr<i64> {tt.divisibility = 16 : i32}, %R: !tt.ptr<i64> {tt.divisibility = 16 : i32}, %d: i64) {
  %x = arith.constant dense<2097143> : tensor<1024xi32>
  %j = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32>
  %x_0 = arith.muli %j, %x : tensor<1024xi32>
  %x_1 = arith.extsi %x_0 : tensor<1024xi32> to tensor<1024xi64>
  %0 = tt.splat %Q : !tt.ptr<i64> -> tensor<1024x!tt.ptr<i64>>
  %1 = tt.addptr %0, %j : tensor<1024x!tt.ptr<i64>>, tensor<1024xi32>
  %2 = tt.splat %d : i64 -> tensor<1024xi64>
  %3 = arith.divsi %x_1, %2 : tensor<1024xi64>
  tt.store %1, %3 : tensor<1024x!tt.ptr<i64>>
  %4 = tt.splat %R : !tt.ptr<i64> -> tensor<1024x!tt.ptr<i64>>
  %5 = tt.addptr %4, %j : tensor<1024x!tt.ptr<i64>>, tensor<1024xi32>
  %6 = arith.remsi %x_1, %2 : tensor<1024xi64>
  tt.store %5, %6 : tensor<1024x!tt.ptr<i64>>
  tt.return
}
