// @fires scale-in-16-bits convert-integers integers-by-bits difference-in-pairs raise-constant raise-pairs
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xbf16>
tt.func @scaled_in_f32(%w: !i, %s: !h) -> !h {
  %mask = arith.constant dense<15> : !i
  %q = arith.andi %w, %mask : !i
  %eight = arith.constant dense<8.0> : !f
  %x = arith.sitofp %q : !i to !f
  %y = arith.subf %x, %eight : !f
  %wide = arith.extf %s : !h to !f
  %p = arith.mulf %y, %wide : !f
  %r = arith.truncf %p : !f to !h
  tt.return %r : !h
}

// -----
// @fires scale-in-16-bits multiply-in-f16
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xf16>
tt.func @scaled_to_f16(%w: !i, %s: !h) -> !h {
  %mask = arith.constant dense<15> : !i
  %q = arith.andi %w, %mask : !i
  %eight = arith.constant dense<8.0> : !f
  %x = arith.sitofp %q : !i to !f
  %y = arith.subf %x, %eight : !f
  %wide = arith.extf %s : !h to !f
  %p = arith.mulf %y, %wide : !f
  %r = arith.truncf %p : !f to !h
  tt.return %r : !h
}

// -----
// A small scale times 1 is subnormal, which this chip would flush.
// @quiet scale-in-16-bits
// @target gfx1100
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xbf16>
tt.func @flushing(%w: !i, %s: !h) -> !h {
  %mask = arith.constant dense<15> : !i
  %q = arith.andi %w, %mask : !i
  %eight = arith.constant dense<8.0> : !f
  %x = arith.sitofp %q : !i to !f
  %y = arith.subf %x, %eight : !f
  %wide = arith.extf %s : !h to !f
  %p = arith.mulf %y, %wide : !f
  %r = arith.truncf %p : !f to !h
  tt.return %r : !h
}

// -----
// @fires decode-integers difference-in-pairs
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xf16>
tt.func @zero_points(%w: !i, %zeros: !i) -> !h {
  %mask = arith.constant dense<15> : !i
  %q = arith.andi %w, %mask : !i
  %z = arith.andi %zeros, %mask : !i
  %d = arith.subi %q, %z : !i
  %r = arith.sitofp %d : !i to !h
  tt.return %r : !h
}

// -----
// @fires unsigned-in-pairs raise-pairs
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xf16>
tt.func @unsigned_bytes(%w: !b) -> !h {
  %r = arith.uitofp %w : !b to !h
  tt.return %r : !h
}

// -----
// bf16 has no 256 floats in a row that are 1 apart.
// @fires decode-integers
// @quiet unsigned-in-pairs integers-by-bits bytes-to-bf16
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xbf16>
tt.func @too_many_for_bf16(%w: !b) -> !h {
  %r = arith.uitofp %w : !b to !h
  tt.return %r : !h
}

// -----
// @fires bytes-to-f16 integers-by-bits
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xf16>
tt.func @signed_to_f16(%w: !b) -> !h {
  %r = arith.sitofp %w : !b to !h
  tt.return %r : !h
}

// -----
// @fires bytes-to-bf16
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xbf16>
tt.func @signed_to_bf16(%w: !b) -> !h {
  %r = arith.sitofp %w : !b to !h
  tt.return %r : !h
}

// -----
// @fires integers-by-bits
// @quiet unsigned-in-pairs
// @target gfx942
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xf16>
tt.func @no_ptx(%w: !i) -> !h {
  %mask = arith.constant dense<15> : !i
  %q = arith.andi %w, %mask : !i
  %r = arith.sitofp %q : !i to !h
  tt.return %r : !h
}

// -----
// @quiet decode-integers
// @target sm90
!i = tensor<64xi32>
!b = tensor<64xi8>
!f = tensor<64xf32>
!h = tensor<64xf16>
tt.func @any_integer(%w: !i) -> !h {
  %r = arith.sitofp %w : !i to !h
  tt.return %r : !h
}
