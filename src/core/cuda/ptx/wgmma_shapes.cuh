/// The wgmma instruction in each width. An asm statement has to spell out every register, hence the
/// macros. Kernels use wgmma.cuh.
#pragma once

#include <cstdint>

#include "griffin/dtype.h"

namespace griffin::ptx {

/// A thread's part of 64 x kN accumulators. In warp w and lane l, value i is at
/// row 16w + l/4 + 8(i/2 % 2) and column 8(i/4) + 2(l % 4) + i % 2.
template <int kN>
struct Accumulators {
  float values[kN / 2];
};

// clang-format off
// F(i) for every accumulator but the first.
#define GRIFFIN_N8(F) F(1) F(2) F(3)
#define GRIFFIN_N16(F) GRIFFIN_N8(F) F(4) F(5) F(6) F(7)
#define GRIFFIN_N24(F) GRIFFIN_N16(F) F(8) F(9) F(10) F(11)
#define GRIFFIN_N32(F) GRIFFIN_N24(F) F(12) F(13) F(14) F(15)
#define GRIFFIN_N40(F) GRIFFIN_N32(F) F(16) F(17) F(18) F(19)
#define GRIFFIN_N48(F) GRIFFIN_N40(F) F(20) F(21) F(22) F(23)
#define GRIFFIN_N56(F) GRIFFIN_N48(F) F(24) F(25) F(26) F(27)
#define GRIFFIN_N64(F) GRIFFIN_N56(F) F(28) F(29) F(30) F(31)
#define GRIFFIN_N72(F) GRIFFIN_N64(F) F(32) F(33) F(34) F(35)
#define GRIFFIN_N80(F) GRIFFIN_N72(F) F(36) F(37) F(38) F(39)
#define GRIFFIN_N88(F) GRIFFIN_N80(F) F(40) F(41) F(42) F(43)
#define GRIFFIN_N96(F) GRIFFIN_N88(F) F(44) F(45) F(46) F(47)
#define GRIFFIN_N104(F) GRIFFIN_N96(F) F(48) F(49) F(50) F(51)
#define GRIFFIN_N112(F) GRIFFIN_N104(F) F(52) F(53) F(54) F(55)
#define GRIFFIN_N120(F) GRIFFIN_N112(F) F(56) F(57) F(58) F(59)
#define GRIFFIN_N128(F) GRIFFIN_N120(F) F(60) F(61) F(62) F(63)
#define GRIFFIN_N136(F) GRIFFIN_N128(F) F(64) F(65) F(66) F(67)
#define GRIFFIN_N144(F) GRIFFIN_N136(F) F(68) F(69) F(70) F(71)
#define GRIFFIN_N152(F) GRIFFIN_N144(F) F(72) F(73) F(74) F(75)
#define GRIFFIN_N160(F) GRIFFIN_N152(F) F(76) F(77) F(78) F(79)
#define GRIFFIN_N168(F) GRIFFIN_N160(F) F(80) F(81) F(82) F(83)
#define GRIFFIN_N176(F) GRIFFIN_N168(F) F(84) F(85) F(86) F(87)
#define GRIFFIN_N184(F) GRIFFIN_N176(F) F(88) F(89) F(90) F(91)
#define GRIFFIN_N192(F) GRIFFIN_N184(F) F(92) F(93) F(94) F(95)
#define GRIFFIN_N200(F) GRIFFIN_N192(F) F(96) F(97) F(98) F(99)
#define GRIFFIN_N208(F) GRIFFIN_N200(F) F(100) F(101) F(102) F(103)
#define GRIFFIN_N216(F) GRIFFIN_N208(F) F(104) F(105) F(106) F(107)
#define GRIFFIN_N224(F) GRIFFIN_N216(F) F(108) F(109) F(110) F(111)
#define GRIFFIN_N232(F) GRIFFIN_N224(F) F(112) F(113) F(114) F(115)
#define GRIFFIN_N240(F) GRIFFIN_N232(F) F(116) F(117) F(118) F(119)
#define GRIFFIN_N248(F) GRIFFIN_N240(F) F(120) F(121) F(122) F(123)
#define GRIFFIN_N256(F) GRIFFIN_N248(F) F(124) F(125) F(126) F(127)

#define GRIFFIN_NAME(i) ", %" #i
#define GRIFFIN_BIND(i) , "+f"(acc.values[i])
#define GRIFFIN_WGMMA(n, type, add_at, operands, ...)                                \
  asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #add_at ", 0;"                 \
               "  wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type     \
               "  {%0" GRIFFIN_N##n(GRIFFIN_NAME) "}, " operands "; }"               \
               : "+f"(acc.values[0]) GRIFFIN_N##n(GRIFFIN_BIND) : __VA_ARGS__)
#define GRIFFIN_WGMMA_OF_TYPE(n, ...)                                                \
  static_assert(kType == DType::float16 || kType == DType::bfloat16);                \
  if constexpr (kType == DType::float16) GRIFFIN_WGMMA(n, "f16", __VA_ARGS__);       \
  if constexpr (kType == DType::bfloat16) GRIFFIN_WGMMA(n, "bf16", __VA_ARGS__);

// In both, the letters are the numbers of the operands that follow the accumulators.

/// Starts acc = left·rightᵀ, plus the old acc if `add`. left: 64 x 16; right: n x 16, or if
/// `kNMajor` its transpose.
#define GRIFFIN_FROM_SHARED(n, a, b, c, d)                                           \
  template <DType kType, bool kNMajor = false>                                       \
  __device__ __forceinline__ void wgmma(Accumulators<n>& acc, std::uint64_t left,    \
                                        std::uint64_t right, bool add) {             \
    GRIFFIN_WGMMA_OF_TYPE(n, c, "%" #a ", %" #b ", add, 1, 1, 0, %" #d,              \
                          "l"(left), "l"(right), "r"(int{add}), "n"(int{kNMajor}))   \
  }

/// Starts acc = left·right, plus the old acc if `add`. left: 64 x 16, in registers.
#define GRIFFIN_FROM_REGISTERS(n, a, b, c, d, e, f)                                             \
  template <DType kType>                                                                        \
  __device__ __forceinline__ void wgmma_from_registers(                                         \
      Accumulators<n>& acc, const std::uint32_t* left, std::uint64_t right, bool add) {         \
    GRIFFIN_WGMMA_OF_TYPE(n, f, "{%" #a ", %" #b ", %" #c ", %" #d "}, %" #e ", add, 1, 1, 1",  \
                          "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right),   \
                          "r"(int{add}))                                                        \
  }

GRIFFIN_FROM_SHARED(8, 4, 5, 6, 7)              GRIFFIN_FROM_SHARED(16, 8, 9, 10, 11)
GRIFFIN_FROM_SHARED(24, 12, 13, 14, 15)         GRIFFIN_FROM_SHARED(32, 16, 17, 18, 19)
GRIFFIN_FROM_SHARED(40, 20, 21, 22, 23)         GRIFFIN_FROM_SHARED(48, 24, 25, 26, 27)
GRIFFIN_FROM_SHARED(56, 28, 29, 30, 31)         GRIFFIN_FROM_SHARED(64, 32, 33, 34, 35)
GRIFFIN_FROM_SHARED(72, 36, 37, 38, 39)         GRIFFIN_FROM_SHARED(80, 40, 41, 42, 43)
GRIFFIN_FROM_SHARED(88, 44, 45, 46, 47)         GRIFFIN_FROM_SHARED(96, 48, 49, 50, 51)
GRIFFIN_FROM_SHARED(104, 52, 53, 54, 55)        GRIFFIN_FROM_SHARED(112, 56, 57, 58, 59)
GRIFFIN_FROM_SHARED(120, 60, 61, 62, 63)        GRIFFIN_FROM_SHARED(128, 64, 65, 66, 67)
GRIFFIN_FROM_SHARED(136, 68, 69, 70, 71)        GRIFFIN_FROM_SHARED(144, 72, 73, 74, 75)
GRIFFIN_FROM_SHARED(152, 76, 77, 78, 79)        GRIFFIN_FROM_SHARED(160, 80, 81, 82, 83)
GRIFFIN_FROM_SHARED(168, 84, 85, 86, 87)        GRIFFIN_FROM_SHARED(176, 88, 89, 90, 91)
GRIFFIN_FROM_SHARED(184, 92, 93, 94, 95)        GRIFFIN_FROM_SHARED(192, 96, 97, 98, 99)
GRIFFIN_FROM_SHARED(200, 100, 101, 102, 103)    GRIFFIN_FROM_SHARED(208, 104, 105, 106, 107)
GRIFFIN_FROM_SHARED(216, 108, 109, 110, 111)    GRIFFIN_FROM_SHARED(224, 112, 113, 114, 115)
GRIFFIN_FROM_SHARED(232, 116, 117, 118, 119)    GRIFFIN_FROM_SHARED(240, 120, 121, 122, 123)
GRIFFIN_FROM_SHARED(248, 124, 125, 126, 127)    GRIFFIN_FROM_SHARED(256, 128, 129, 130, 131)

GRIFFIN_FROM_REGISTERS(32, 16, 17, 18, 19, 20, 21)
GRIFFIN_FROM_REGISTERS(64, 32, 33, 34, 35, 36, 37)
GRIFFIN_FROM_REGISTERS(80, 40, 41, 42, 43, 44, 45)
GRIFFIN_FROM_REGISTERS(96, 48, 49, 50, 51, 52, 53)
GRIFFIN_FROM_REGISTERS(128, 64, 65, 66, 67, 68, 69)
GRIFFIN_FROM_REGISTERS(192, 96, 97, 98, 99, 100, 101)
GRIFFIN_FROM_REGISTERS(256, 128, 129, 130, 131, 132, 133)
// clang-format on

}  // namespace griffin::ptx
