#include "nn/common/cpu/extensions.h"

#include <cstdlib>
#include <string_view>
#include <utility>

#include "core/log.h"
#include "core/simd_targets.h"

#include <hwy/targets.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace griffin::nn::cpu {
namespace {

/// GRIFFIN_CPU names the last instruction set to use. Highway must know before its first dispatch.
Extension apply_cpu_setting() {
  const char* const setting = std::getenv("GRIFFIN_CPU");
  const std::string_view name = setting == nullptr || *setting == '\0' ? "amx" : setting;
  if (name == "avx2" || name == "avx_vnni") hwy::DisableTargets(HWY_AVX3);
  if (name == "avx2" || name == "avx512") return Extension::none;
  if (name == "avx_vnni") return Extension::avx_vnni;
  if (name == "avx512_vnni") return Extension::avx512_vnni;
  if (name == "avx512_bf16") return Extension::avx512_bf16;
  if (name != "amx") {
    core::warn(
        fmt::format("GRIFFIN_CPU={} is ignored: it is not avx2, avx_vnni, avx512, avx512_vnni, "
                    "avx512_bf16 or amx",
                    name));
  }
  return Extension::amx;
}

Extension last_extension = apply_cpu_setting();
bool emulates_extensions = false;

#if defined(__x86_64__)
bool is_granted_tiles() {
  // Clang before 19 has no name for AMX in __builtin_cpu_supports.
  constexpr unsigned kTileFeatures = 1U << 22 | 1U << 24 | 1U << 25;  // bf16, tile and int8
  constexpr int kRequestPermission = 0x1023;                          // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;                                       // XFEATURE_XTILEDATA
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & kTileFeatures) == kTileFeatures &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

bool has_avx_vnni() {
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned features = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
         (features & kAvxVnni) != 0;
}

bool is_native(Extension extension) {
  if (extension == Extension::avx_vnni) {
    static const bool is_present = has_avx_vnni();
    return is_present;
  }
  if (!__builtin_cpu_supports("avx512vnni")) return false;
  if (extension == Extension::avx512_vnni) return true;
  if (extension == Extension::avx512_bf16) {
    // On a Xeon it has half the speed of FMA, so there it must be asked for by name.
    return __builtin_cpu_supports("avx512bf16") &&
           (__builtin_cpu_is("amd") || last_extension == Extension::avx512_bf16);
  }
  static const bool has_tiles = is_granted_tiles();
  return has_tiles;
}
#else
bool is_native(Extension /*extension*/) { return false; }
#endif

}  // namespace

Path path_of(Extension extension) {
  if (extension == Extension::none || extension > last_extension) return Path::off;
  if (emulates_extensions) return Path::emulated;
  return is_native(extension) ? Path::native : Path::off;
}

ExtensionLimit::ExtensionLimit(Extension last, bool emulated)
    : previous_last_(std::exchange(last_extension, last)),
      was_emulated_(std::exchange(emulates_extensions, emulated)) {}

ExtensionLimit::~ExtensionLimit() {
  last_extension = previous_last_;
  emulates_extensions = was_emulated_;
}

}  // namespace griffin::nn::cpu
