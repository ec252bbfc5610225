// @fires narrow-dot
// @rules dots,cleanup
// @target sm90
tt.func @both_f16(%a16: tensor<16x16xf16>, %b16: tensor<16x16xf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xf16> to tensor<16x16xf32>
  %b = arith.extf %b16 : tensor<16x16xf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires narrow-split-dot
// @rules dots,cleanup
// @target sm90
tt.func @both_bf16(%a16: tensor<16x16xbf16>, %b16: tensor<16x16xbf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %b = arith.extf %b16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires split-lhs-only split-rhs-only
// @quiet narrow-split-dot
// @rules dots,cleanup
// @target sm90
tt.func @two_kinds(%a16: tensor<16x16xbf16>, %b16: tensor<16x16xf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %b = arith.extf %b16 : tensor<16x16xf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// The tensor cores would truncate sums that the kernel asks to have rounded.
// @quiet narrow-dot narrow-split-dot
// @rules dots,cleanup
// @target sm90
tt.func @ieee(%a16: tensor<16x16xf16>, %b16: tensor<16x16xf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xf16> to tensor<16x16xf32>
  %b = arith.extf %b16 : tensor<16x16xf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// This chip's matrix instruction flushes f16 subnormals.
// @quiet narrow-dot
// @rules dots,cleanup
// @target gfx90a
tt.func @flushing(%a16: tensor<16x16xf16>, %b16: tensor<16x16xf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xf16> to tensor<16x16xf32>
  %b = arith.extf %b16 : tensor<16x16xf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = tf32 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires split-bf16x3
// @rules dots,cleanup
// @target sm90
tt.func @three_products(%a: tensor<16x16xf32>, %b: tensor<16x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires split-bf16x6
// @rules dots,cleanup
// @target sm90
tt.func @six_products(%a: tensor<16x16xf32>, %b: tensor<16x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x6 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires rhs-in-two-parts
// @rules dots,cleanup
// @target sm90
tt.func @lhs_is_bf16(%a16: tensor<16x16xbf16>, %b: tensor<16x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires lhs-in-two-parts
// @rules dots,cleanup
// @target sm90
tt.func @rhs_is_bf16(%a: tensor<16x16xf32>, %b16: tensor<16x16xbf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %b = arith.extf %b16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires rhs-in-three-parts
// @rules dots,cleanup
// @target sm90
tt.func @lhs_is_bf16(%a16: tensor<16x16xbf16>, %b: tensor<16x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x6 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires lhs-in-three-parts
// @rules dots,cleanup
// @target sm90
tt.func @rhs_is_bf16(%a: tensor<16x16xf32>, %b16: tensor<16x16xbf16>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %b = arith.extf %b16 : tensor<16x16xbf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x6 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// f16 has more bits than one bf16 part holds.
// @quiet rhs-in-two-parts
// @rules dots,cleanup
// @target sm90
tt.func @lhs_is_f16(%a16: tensor<16x16xf16>, %b: tensor<16x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = arith.extf %a16 : tensor<16x16xf16> to tensor<16x16xf32>
  %d = tt.dot %a, %b, %c, inputPrecision = bf16x3 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}

// -----
// @fires ieee-as-tf32x3
// @rules dots,tf32x3,cleanup
// @target sm90
// @max-error 1e-6
// @assume-range 5e-35:3.4e38
tt.func @allowed(%a: tensor<16x16xf32>, %b: tensor<16x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = tt.dot %a, %b, %c : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.return %d : tensor<16x16xf32>
}
