// Four fields of two bits to a byte.
// @rules loads
// @fires load-once repeat-each unpack-by-lanes every-pair every-repeated
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<i8>>
tt.func @unpack(%bytes: !tt.ptr<i8>) -> !i {
  %k = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %two = arith.constant dense<2> : !i
  %three = arith.constant dense<3> : !i
  %four = arith.constant dense<4> : !i
  %word = arith.divsi %k, %four : !i
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %at = tt.addptr %base, %word : !p, !i
  %packed = tt.load %at : !p
  %wide = arith.extui %packed : tensor<16xi8> to !i
  %field = arith.remsi %k, %four : !i
  %by = arith.muli %field, %two : !i
  %shifted = arith.shrui %wide, %by : !i
  %value = arith.andi %shifted, %three : !i
  tt.return %value : !i
}

// -----
// One scale for the whole tile.
// @rules loads
// @fires repeat-one load-scalar unsplat-absent
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<f32>>
tt.func @one_scale(%scales: !tt.ptr<f32>) -> tensor<16xf32> {
  %k = tt.make_range {start = 32 : i32, end = 48 : i32} : !i
  %size = arith.constant dense<32> : !i
  %group = arith.divsi %k, %size : !i
  %base = tt.splat %scales : !tt.ptr<f32> -> !p
  %at = tt.addptr %base, %group : !p, !i
  %scale = tt.load %at : !p
  tt.return %scale : tensor<16xf32>
}

// -----
// K may be odd, so the mask may end in the middle of a byte.
// @rules loads
// @fires load-once-then-mask
// @quiet load-once
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<i8>>
tt.func @ragged(%bytes: !tt.ptr<i8>, %K: i32) -> tensor<16xi8> {
  %k = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %one = arith.constant dense<1> : !i
  %other = arith.constant dense<7> : tensor<16xi8>
  %bound = tt.splat %K : i32 -> !i
  %inside = arith.cmpi slt, %k, %bound : !i
  %word = arith.shrsi %k, %one : !i
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %at = tt.addptr %base, %word : !p, !i
  %packed = tt.load %at, %inside, %other : !p
  tt.return %packed : tensor<16xi8>
}

// -----
// The pairs of (1, 2, 3, ...) / 2 straddle the blocks, and those of a tile of any sign may not be pairs at all.
// @rules loads
// @quiet load-once load-once-then-mask
!i = tensor<16xi32>
!p = tensor<16x!tt.ptr<i8>>
tt.func @no_pairs(%bytes: !tt.ptr<i8>, %start: i32 {tt.divisibility = 16 : i32}) -> (tensor<16xi8>, tensor<16xi8>) {
  %two = arith.constant dense<2> : !i
  %base = tt.splat %bytes : !tt.ptr<i8> -> !p
  %odd = tt.make_range {start = 1 : i32, end = 17 : i32} : !i
  %straddling = arith.divsi %odd, %two : !i
  %first = tt.addptr %base, %straddling : !p, !i
  %x = tt.load %first : !p
  %lane = tt.make_range {start = 0 : i32, end = 16 : i32} : !i
  %tile = tt.splat %start : i32 -> !i
  %k = arith.addi %tile, %lane : !i
  %truncated = arith.divsi %k, %two : !i
  %second = tt.addptr %base, %truncated : !p, !i
  %y = tt.load %second : !p
  tt.return %x, %y : tensor<16xi8>, tensor<16xi8>
}
