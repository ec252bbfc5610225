// @fires share-buffer read-shared-buffer read-buffer-transposed
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [8, 8], warpsPerCTA = [1, 4], order = [0, 1]}>
#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 2], instrShape = [16, 16, 16], isTransposed = true}>
!rows = tensor<32x32xf16, #rows>
!columns = tensor<32x32xf16, #columns>
!c = tensor<32x32xf32, #mfma>
!a = tensor<32x32xf16, #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 4}>>
!b = tensor<32x32xf16, #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 64 : i32, ttg.target = "hip:gfx942"} {
  tt.func @read_both_ways(%q: !a, %p: !a, %pointers: tensor<32x32x!tt.ptr<f16>, #rows>, %c: !c) -> !c {
    %k = tt.load %pointers : tensor<32x32x!tt.ptr<f16>, #rows>
    %direct = ttg.convert_layout %k : !rows -> !b
    %first = tt.dot %q, %direct, %c : !a * !b -> !c
    %source = ttg.convert_layout %k : !rows -> !columns
    %flipped = tt.trans %source {order = array<i32: 1, 0>} : !columns -> !rows
    %other = ttg.convert_layout %flipped : !rows -> !b
    %second = tt.dot %p, %other, %first : !a * !b -> !c
    tt.return %second : !c
  }
}

// -----
// @quiet share-buffer read-shared-buffer read-buffer-transposed
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [4, 1], threadsPerWarp = [8, 8], warpsPerCTA = [1, 4], order = [0, 1]}>
#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 2], instrShape = [16, 16, 16], isTransposed = true}>
!rows = tensor<32x32xf16, #rows>
!columns = tensor<32x32xf16, #columns>
!c = tensor<32x32xf32, #mfma>
!a = tensor<32x32xf16, #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 4}>>
!b = tensor<32x32xf16, #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>>
!a8 = tensor<32x32xf16, #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 8}>>
!b8 = tensor<32x32xf16, #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 8}>>
module attributes {"ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 64 : i32, ttg.target = "hip:gfx942"} {
  tt.func @unequal_widths(%q: !a8, %p: !a, %pointers: tensor<32x32x!tt.ptr<f16>, #rows>, %c: !c) -> !c {
    %k = tt.load %pointers : tensor<32x32x!tt.ptr<f16>, #rows>
    %direct = ttg.convert_layout %k : !rows -> !b8
    %first = tt.dot %q, %direct, %c : !a8 * !b8 -> !c
    %source = ttg.convert_layout %k : !rows -> !columns
    %flipped = tt.trans %source {order = array<i32: 1, 0>} : !columns -> !rows
    %other = ttg.convert_layout %flipped : !rows -> !b
    %second = tt.dot %p, %other, %first : !a * !b -> !c
    tt.return %second : !c
  }
}
