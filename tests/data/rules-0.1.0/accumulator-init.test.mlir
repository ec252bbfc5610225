// @fires use-accumulator-flag
// @quiet ignore-zero-accumulator
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 16, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 16}>
!a = !ttg.memdesc<64x16xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<16x16xf16, #shared, #ttg.shared_memory>
!c = tensor<64x16xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @starts_at_zero(%a: !a, %b: !b, %c: !c, %n: i32, %at: i32) -> !c {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !c
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!c) : i32 {
      %d = ttng.warp_group_dot %a, %b, %acc : !a * !b -> !c
      scf.yield %d : !c
    }
    tt.return %sum : !c
  }
}

// -----
// @quiet use-accumulator-flag
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 16, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 16}>
!a = !ttg.memdesc<64x16xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<16x16xf16, #shared, #ttg.shared_memory>
!c = tensor<64x16xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @starts_at_negative_zero(%a: !a, %b: !b, %c: !c, %n: i32, %at: i32) -> !c {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<-0.0> : !c
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!c) : i32 {
      %d = ttng.warp_group_dot %a, %b, %acc : !a * !b -> !c
      scf.yield %d : !c
    }
    tt.return %sum : !c
  }
}

// -----
// @fires ignore-zero-accumulator
// @quiet drop-unused-init
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 16, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 16}>
!a = !ttg.memdesc<64x16xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<16x16xf16, #shared, #ttg.shared_memory>
!c = tensor<64x16xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @always_zero(%a: !a, %b: !b, %c: !c, %n: i32, %at: i32) -> !c {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !c
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %c) -> (!c) : i32 {
      %d = ttng.warp_group_dot %a, %b, %zero : !a * !b -> !c
      %next = arith.addf %acc, %d : !c
      scf.yield %next : !c
    }
    tt.return %sum : !c
  }
}

// -----
// @fires use-accumulator-flag clear-where-read clear-after-loop
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 16, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 16}>
!a = !ttg.memdesc<64x16xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<16x16xf16, #shared, #ttg.shared_memory>
!c = tensor<64x16xf32, #mma>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @cleared_late(%a: !a, %b: !b, %c: !c, %n: i32, %at: i32) -> !c {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !c
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %c) -> (!c) : i32 {
      %d = ttng.warp_group_dot %a, %b, %acc : !a * !b -> !c
      %both = arith.addf %d, %acc : !c
      %hit = arith.cmpi eq, %i, %at : i32
      %next = arith.select %hit, %zero, %both : !c
      scf.yield %next : !c
    }
    tt.return %sum : !c
  }
}

// -----
// @fires drop-unused-init
// @triton 3.6
#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [0, 1]}>
#tmem = #ttng.tensor_memory_encoding<blockM = 64, blockN = 16, colStride = 1>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 16}>
!a = !ttg.memdesc<64x16xf16, #shared, #ttg.shared_memory>
!b = !ttg.memdesc<16x16xf16, #shared, #ttg.shared_memory>
!c = tensor<64x16xf32, #blocked>
!buffer = !ttg.memdesc<64x16xf32, #tmem, #ttng.tensor_memory, mutable>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @in_tensor_memory(%a: !a, %b: !b, %c: !c, %n: i32, %at: i32) -> !c {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !c
    %true = arith.constant true
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %c) -> (!c) : i32 {
      %buffer, %t0 = ttng.tmem_alloc %zero : (!c) -> (!buffer, !ttg.async.token)
      %t1 = ttng.tc_gen5_mma %a, %b, %buffer[%t0], %true, %true : !a, !b, !buffer
      %d, %t2 = ttng.tmem_load %buffer[%t1] : !buffer -> !c
      %next = arith.addf %acc, %d : !c
      scf.yield %next : !c
    }
    tt.return %sum : !c
  }
}
