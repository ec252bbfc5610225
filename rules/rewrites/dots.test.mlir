// An rhs that lies along N can be dealt out, or change places with the lhs.
// @fires deal-columns deal-depth-for-stores transpose-dot lhs-in-registers
// @rules dots,cleanup
// @target sm90
tt.func @tf32(%a_p: !tt.ptr<f32>, %b_p: !tt.ptr<f32>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %a_i = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %a_o = tt.reshape %a_i : tensor<2048xi32> -> tensor<64x32xi32>
  %a_s = tt.splat %a_p : !tt.ptr<f32> -> tensor<64x32x!tt.ptr<f32>>
  %a_at = tt.addptr %a_s, %a_o : tensor<64x32x!tt.ptr<f32>>, tensor<64x32xi32>
  %a = tt.load %a_at : tensor<64x32x!tt.ptr<f32>>
  %b_i = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %b_o = tt.reshape %b_i : tensor<2048xi32> -> tensor<32x64xi32>
  %b_s = tt.splat %b_p : !tt.ptr<f32> -> tensor<32x64x!tt.ptr<f32>>
  %b_at = tt.addptr %b_s, %b_o : tensor<32x64x!tt.ptr<f32>>, tensor<32x64xi32>
  %b = tt.load %b_at : tensor<32x64x!tt.ptr<f32>>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<64x32xf32> * tensor<32x64xf32> -> tensor<64x64xf32>
  tt.return %d : tensor<64x64xf32>
}

// -----
// @fires deal-columns deal-depth-for-stores
// @rules dots,cleanup
// @target sm90
tt.func @int8(%a_p: !tt.ptr<i8>, %b_p: !tt.ptr<i8>, %c: tensor<64x64xi32>) -> tensor<64x64xi32> {
  %a_i = tt.make_range {start = 0 : i32, end = 4096 : i32} : tensor<4096xi32>
  %a_o = tt.reshape %a_i : tensor<4096xi32> -> tensor<64x64xi32>
  %a_s = tt.splat %a_p : !tt.ptr<i8> -> tensor<64x64x!tt.ptr<i8>>
  %a_at = tt.addptr %a_s, %a_o : tensor<64x64x!tt.ptr<i8>>, tensor<64x64xi32>
  %a = tt.load %a_at : tensor<64x64x!tt.ptr<i8>>
  %b_i = tt.make_range {start = 0 : i32, end = 4096 : i32} : tensor<4096xi32>
  %b_o = tt.reshape %b_i : tensor<4096xi32> -> tensor<64x64xi32>
  %b_s = tt.splat %b_p : !tt.ptr<i8> -> tensor<64x64x!tt.ptr<i8>>
  %b_at = tt.addptr %b_s, %b_o : tensor<64x64x!tt.ptr<i8>>, tensor<64x64xi32>
  %b = tt.load %b_at : tensor<64x64x!tt.ptr<i8>>
  %d = tt.dot %a, %b, %c : tensor<64x64xi8> * tensor<64x64xi8> -> tensor<64x64xi32>
  tt.return %d : tensor<64x64xi32>
}

// -----
// mma.sync reads either order, so there is nothing to deal.
// @quiet deal-columns lhs-in-registers
// @rules dots,cleanup
// @target sm80
tt.func @on_ampere(%a: tensor<64x32xf32>, %b_p: !tt.ptr<f32>, %c: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %b_i = tt.make_range {start = 0 : i32, end = 2048 : i32} : tensor<2048xi32>
  %b_o = tt.reshape %b_i : tensor<2048xi32> -> tensor<32x64xi32>
  %b_s = tt.splat %b_p : !tt.ptr<f32> -> tensor<32x64x!tt.ptr<f32>>
  %b_at = tt.addptr %b_s, %b_o : tensor<32x64x!tt.ptr<f32>>, tensor<32x64xi32>
  %b = tt.load %b_at : tensor<32x64x!tt.ptr<f32>>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<64x32xf32> * tensor<32x64xf32> -> tensor<64x64xf32>
  tt.return %d : tensor<64x64xf32>
}

// -----
// @fires deal-depth-as-held
// @rules dots,cleanup
// @target sm90
tt.func @after_a_dot(%q: tensor<64x16xf32>, %k: tensor<16x16xf32>, %b_p: !tt.ptr<f32>, %c: tensor<64x16xf32>) -> tensor<64x16xf32> {
  %b_i = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %b_o = tt.reshape %b_i : tensor<256xi32> -> tensor<16x16xi32>
  %b_s = tt.splat %b_p : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
  %b_at = tt.addptr %b_s, %b_o : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %b = tt.load %b_at : tensor<16x16x!tt.ptr<f32>>
  %a = tt.dot %q, %k, %c, inputPrecision = tf32 : tensor<64x16xf32> * tensor<16x16xf32> -> tensor<64x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<64x16xf32> * tensor<16x16xf32> -> tensor<64x16xf32>
  tt.return %d : tensor<64x16xf32>
}

// -----
// @fires transpose-dot deal-depth-in-words
// @rules dots,cleanup
// @target sm90
tt.func @byte_weights(%a_p: !tt.ptr<f16>, %w: tensor<32x64xi8>, %c: tensor<16x64xf32>) -> tensor<16x64xf32> {
  %a_i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32>
  %a_o = tt.reshape %a_i : tensor<512xi32> -> tensor<16x32xi32>
  %a_s = tt.splat %a_p : !tt.ptr<f16> -> tensor<16x32x!tt.ptr<f16>>
  %a_at = tt.addptr %a_s, %a_o : tensor<16x32x!tt.ptr<f16>>, tensor<16x32xi32>
  %a = tt.load %a_at : tensor<16x32x!tt.ptr<f16>>
  %b = arith.sitofp %w : tensor<32x64xi8> to tensor<32x64xf16>
  %d = tt.dot %a, %b, %c : tensor<16x32xf16> * tensor<32x64xf16> -> tensor<16x64xf32>
  tt.return %d : tensor<16x64xf32>
}

// -----
// Swapped, it would run as wgmma, which keeps fewer bits of an fp8 sum.
// @quiet transpose-dot
// @rules dots,cleanup
// @target sm90
tt.func @short_fp8(%a: tensor<16x32xf8E4M3FN>, %b: tensor<32x64xf8E4M3FN>, %c: tensor<16x64xf32>) -> tensor<16x64xf32> {
  %d = tt.dot %a, %b, %c : tensor<16x32xf8E4M3FN> * tensor<32x64xf8E4M3FN> -> tensor<16x64xf32>
  tt.return %d : tensor<16x64xf32>
}

// -----
// An ieee dot does not run on tensor cores.
// @quiet transpose-dot ieee-as-tf32x3
// @rules dots,cleanup
// @target sm90
tt.func @ieee(%a: tensor<16x16xf32>, %b: tensor<16x64xf32>, %c: tensor<16x64xf32>) -> tensor<16x64xf32> {
  %d = tt.dot %a, %b, %c : tensor<16x16xf32> * tensor<16x64xf32> -> tensor<16x64xf32>
  tt.return %d : tensor<16x64xf32>
}

// -----
// @fires unbatch-dot carry-reshaped reshape-after-loop
// @rules dots,cleanup
!h = tensor<1x16x16xf16>
!t = tensor<1x16x16xf32>
tt.func @batch_of_one(%a: !h, %b: !h, %c: !t) -> !t {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %r = scf.for %i = %zero to %three step %one iter_args(%sum = %c) -> (!t) : i32 {
    %d = tt.dot %a, %b, %sum : !h * !h -> !t
    scf.yield %d : !t
  }
  tt.return %r : !t
}

// -----
// @quiet unbatch-dot
// @rules dots,cleanup
// @target sm90
tt.func @batch_of_two(%a: tensor<2x16x16xf16>, %b: tensor<2x16x16xf16>, %c: tensor<2x16x16xf32>) -> tensor<2x16x16xf32> {
  %d = tt.dot %a, %b, %c : tensor<2x16x16xf16> * tensor<2x16x16xf16> -> tensor<2x16x16xf32>
  tt.return %d : tensor<2x16x16xf32>
}

// -----
// @fires accumulate-scaled-dot
// @target sm100
!a = tensor<128x32xi8>
!s = tensor<128x2xi8>
!b = tensor<32x128xi8>
!t = tensor<128x128xf32>
tt.func @summed_outside(%a: !a, %sa: !s, %b: !b, %sb: !s, %sum: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %d = tt.dot_scaled %a scale %sa, %b scale %sb, %zero lhs = e2m1 rhs = e2m1 {fastMath = false} : !a, !s * !b, !s -> !t
  %r = arith.addf %sum, %d : !t
  tt.return %r : !t
}

// -----
// @fires transpose-refined
// @rules dots,cleanup
// @target sm90
!a = tensor<16x16xf32>
!t = tensor<16x64xf32>
tt.func @narrow_and_short(%x: tensor<16x16xbf16>, %y: tensor<16x64xbf16>, %c: !t) -> !t {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %a = arith.extf %x : tensor<16x16xbf16> to !a
  %b = arith.extf %y : tensor<16x64xbf16> to !t
  %r = scf.for %i = %zero to %three step %one iter_args(%sum = %c) -> (!t) : i32 {
    %twice = arith.addf %sum, %sum : !t
    %d = tt.dot %a, %b, %twice, inputPrecision = tf32 : !a * !t -> !t
    scf.yield %d : !t
  }
  tt.return %r : !t
}
