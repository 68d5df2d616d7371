// FlashAttention-2 (Dao, 2023) on the CPU, in Highway. A task is a tile of the rows
// that share a KV head. Its thread passes blocks of keys by it, with an online softmax. It
// starts and stops at the edges of the tile's window.
//
// `prefill` runs its vectors along the rows, and `decode` along head_dim. Decoding may also split
// the keys among tasks, as Flash-Decoding does; backend.cpp then merges them.
#include "nn/attention/cpu/kernels.h"

#include "core/simd_targets.h"

// Highway compiles the rest of this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/attention/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "nn/attention/cpu/decode-inl.h"
#include "nn/attention/cpu/prefill-inl.h"

HWY_BEFORE_NAMESPACE();
namespace griffin::nn::attend::HWY_NAMESPACE {
namespace {

const CpuKernels* target_kernels() {
  static const CpuKernels table{hwy::TargetName(HWY_TARGET), prefill, decode};
  return &table;
}

}  // namespace
}  // namespace griffin::nn::attend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace griffin::nn::attend {

HWY_EXPORT(target_kernels);

const CpuKernels& cpu_kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace griffin::nn::attend
#endif
