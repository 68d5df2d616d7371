/// The x86 instructions that Highway has no target for, and whether a kernel may use them.
///
/// Such a kernel is written once, over a small type that holds the instructions. That type has a
/// twin in plain C++, which lets any processor test the kernel's logic.
#pragma once

#include <cstdint>

namespace griffin::nn::cpu {

/// From avx512_vnni on, a processor that has one has those before it, and AVX-512 F, VL, DQ and BW.
enum class Extension : std::uint8_t {
  none,
  avx_vnni,  ///< Beside AVX2, for processors without AVX-512.
  avx512_vnni,
  avx512_bf16,
  amx,  ///< Tiles of bfloat16 and of int8.
};

enum class Path : std::uint8_t { off, native, emulated };

/// It costs a few loads. The first call about AMX asks Linux for the tile registers, and the answer
/// is `off` if that is refused.
Path path_of(Extension extension);

/// For tests: while it lives, nothing after `last` is used. The rest are emulated, or else used
/// if the processor has them.
class ExtensionLimit {
 public:
  explicit ExtensionLimit(Extension last, bool emulated = false);
  ExtensionLimit(const ExtensionLimit&) = delete;
  ExtensionLimit& operator=(const ExtensionLimit&) = delete;
  ~ExtensionLimit();

 private:
  Extension previous_last_;
  bool was_emulated_;
};

}  // namespace griffin::nn::cpu
