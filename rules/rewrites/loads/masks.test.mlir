// @rules loads
// @fires load-unmasked store-unmasked load-nothing
!i = tensor<16xi32>
!f = tensor<16xf32>
!p = tensor<16x!tt.ptr<f32>>
tt.func @decided(%from: !p, %to: !p, %other: !f) -> !f {
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %size = arith.constant dense<16> : !i
  %inside = arith.cmpi slt, %lane, %size : !i
  %outside = arith.cmpi sge, %lane, %size : !i
  %x = tt.load %from, %inside, %other : !p
  %y = tt.load %from, %outside, %other : !p
  tt.store %to, %x, %inside : !p
  tt.return %y : !f
}

// -----
// One element lies outside.
// @rules loads
// @quiet load-unmasked store-unmasked load-nothing
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<f32>>
tt.func @undecided(%from: !p, %to: !p) {
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %size = arith.constant dense<15> : !i
  %inside = arith.cmpi slt, %lane, %size : !i
  %x = tt.load %from, %inside : !p
  tt.store %to, %x, %inside : !p
  tt.return
}

// -----
// @rules loads
// @fires select-as-other select-as-mask select-into-mask
!b = tensor<16xi1>
!f = tensor<16xf32>
!p = tensor<16x!tt.ptr<f32>>
tt.func @selects(%from: !p, %mask: !b, %wanted: !b, %other: !f) -> (!f, !f, !f) {
  %x = tt.load %from, %mask : !p
  %y = tt.load %from : !p
  %z = tt.load %from, %mask, %other : !p
  %a = arith.select %mask, %x, %other : !b, !f
  %b = arith.select %wanted, %y, %other : !b, !f
  %c = arith.select %wanted, %z, %other : !b, !f
  tt.return %a, %b, %c : !f, !f, !f
}

// -----
// @rules loads
// @fires select-as-other-before-cast store-without-select
!b = tensor<16xi1>
!f = tensor<16xf32>
tt.func @widened(%from: tensor<16x!tt.ptr<f16>>, %to: tensor<16x!tt.ptr<f32>>, %mask: !b, %y: !f) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %half = tt.load %from, %mask : tensor<16x!tt.ptr<f16>>
  %wide = arith.extf %half : tensor<16xf16> to !f
  %x = arith.select %mask, %wide, %zero : !b, !f
  %kept = arith.select %mask, %y, %zero : !b, !f
  tt.store %to, %kept, %mask : tensor<16x!tt.ptr<f32>>
  tt.return %x : !f
}
