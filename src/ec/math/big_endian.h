/// 256-bit numbers as the 32 big-endian bytes that callers hold, at any alignment.
#pragma once

#include <cstdint>
#include <cstring>

#include "ec/math/uint256.h"

namespace griffin::ec {

/// Turns the number into its bytes in memory order, and back.
GRIFFIN_HOST_DEVICE Uint256 reverse_bytes(const Uint256& value) {
  Uint256 reversed;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
#ifdef __CUDA_ARCH__
    reversed[i] = __byte_perm(value[kWords - 1 - i], 0, 0x0123);
#else
    reversed[i] = __builtin_bswap32(value[kWords - 1 - i]);
#endif
  }
  return reversed;
}

// A GPU can't access a word at an odd address, and rows of 33 bytes start at every alignment. So it
// moves the seven aligned words within the 32 bytes whole, and the four bytes around them singly.

GRIFFIN_HOST_DEVICE Uint256 load_big_endian(const std::uint8_t* source) {
  Uint256 bytes;
#ifdef __CUDA_ARCH__
  const auto address = reinterpret_cast<std::uintptr_t>(source);
  if (address % sizeof(uint4) == 0) {
    const uint4 first = reinterpret_cast<const uint4*>(source)[0];
    const uint4 second = reinterpret_cast<const uint4*>(source)[1];
    return reverse_bytes(
        {first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w});
  }
  const int tail = static_cast<int>(address % 4);
  const int head = 4 - tail;
  Word ends = 0;  // The last `tail` bytes, then the first `head`.
  GRIFFIN_UNROLL
  for (int i = 0; i < 4; ++i) ends |= Word{source[(i - tail) & 31]} << (8 * i);
  Word previous = ends;
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords; ++i) {
    const Word next = i < kWords - 1 ? reinterpret_cast<const Word*>(source + head)[i] : ends;
    bytes[i] = shift_pair_right(previous, next, 8 * tail);
    previous = next;
  }
#else
  std::memcpy(bytes.data(), source, sizeof(bytes));
#endif
  return reverse_bytes(bytes);
}

GRIFFIN_HOST_DEVICE void store_big_endian(std::uint8_t* destination, const Uint256& value) {
  const Uint256 bytes = reverse_bytes(value);
#ifdef __CUDA_ARCH__
  const int head = static_cast<int>(-reinterpret_cast<std::uintptr_t>(destination) % 4);
  GRIFFIN_UNROLL
  for (int i = 0; i < kWords - 1; ++i) {
    reinterpret_cast<Word*>(destination + head)[i] =
        shift_pair_right(bytes[i], bytes[i + 1], 8 * head);
  }
  GRIFFIN_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Word end = i < head ? bytes[0] : bytes[kWords - 1];
    destination[i < head ? i : 28 + i] = static_cast<std::uint8_t>(end >> (8 * i));
  }
#else
  std::memcpy(destination, bytes.data(), sizeof(bytes));
#endif
}

}  // namespace griffin::ec
