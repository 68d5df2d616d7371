/// Keeping secrets off the stack, and saying which values derived from them are public.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

namespace griffin::core {

/// Marks bytes as public. The constant-time tests run under Valgrind with secrets marked undefined,
/// so that a branch or an address that depends on anything else is reported. Outside Valgrind it
/// costs a few instructions.
inline void declassify([[maybe_unused]] const void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef VALGRIND_MAKE_MEM_DEFINED
  VALGRIND_MAKE_MEM_DEFINED(data, bytes);
#endif
}

template <class T>
T declassified(T value) {
  declassify(&value, sizeof(value));
  return value;
}

namespace detail {

/// memcpy leaves whole keys in vector registers, from where a signal or the dynamic linker's lazy
/// binding would save them on the stack again.
[[gnu::noinline]] inline void wipe_vector_registers() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    asm volatile(
        ".irp i, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "vpxord %zmm\\i, %zmm\\i, %zmm\\i\n.endr\n"
        ".irp i, 0,1,2,3,4,5,6,7\nkxorw %k\\i, %k\\i, %k\\i\n.endr");
  }
  if (__builtin_cpu_supports("avx")) asm volatile("vzeroupper");
  asm volatile(".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\npxor %%xmm\\i, %%xmm\\i\n.endr" ::
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                     "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#endif
}

template <std::size_t kBytes>
[[gnu::noinline, gnu::no_sanitize_address]] void wipe_frames_below() {
  std::array<std::byte, kBytes> frames;
  explicit_bzero(frames.data(), frames.size());
}

template <class Work>
[[gnu::noinline]] decltype(auto) call_in_own_frame(Work& work) {
  return work();
}

}  // namespace detail

/// Twice the depth of the scalar curve kernels and of libsecp256k1, with a signal's frame on top.
inline constexpr std::size_t kWipedStackBytes = 32 << 10;

/// Returns `work()`, and wipes the stack that it used on this thread, even if it throws.
template <std::size_t kBytes = kWipedStackBytes, class Work>
decltype(auto) with_wiped_stack(Work work) {
  struct Wiper {
    [[gnu::always_inline]] ~Wiper() {
      detail::wipe_vector_registers();
      detail::wipe_frames_below<kBytes>();
    }
  };
  const Wiper wiper;
  return detail::call_in_own_frame(work);
}

}  // namespace griffin::core
