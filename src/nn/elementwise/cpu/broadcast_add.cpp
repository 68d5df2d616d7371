// Each thread takes one contiguous range of the result, a tile of a row at a time. An operand whose
// elements are not adjacent there passes through a buffer in L1.
#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "nn/common/cpu/shares.h"
#include "nn/elementwise/cpu/kernels.h"
#include "nn/elementwise/plan.h"

namespace griffin::nn::elementwise {
namespace {

template <class Element>
void add_span(const CpuKernels& kernels, const Element* x, const Element* y, std::int64_t count,
              Element* out) {
  if constexpr (std::is_same_v<Element, float>) {
    kernels.map(Function::add, x, y, count, out, false);
  } else if constexpr (std::is_same_v<Element, core::BFloat16>) {
    kernels.map_bfloat16(Function::add, x, y, count, out);
  } else {
    kernels.add_float16(x, y, count, out);
  }
}

/// The elements where they lie if they are adjacent, or else in `buffer`.
template <class Element>
const Element* gather(const Element* from, std::int64_t step, std::int64_t count, Element* buffer) {
  if (step == 1) return from;
  if (step == 0) {
    std::fill_n(buffer, count, *from);
  } else {
    for (std::int64_t i = 0; i < count; ++i) buffer[i] = from[i * step];
  }
  return buffer;
}

template <class Element>
void add_share(const CpuKernels& kernels, const BroadcastAdd& job, core::Range elements) {
  const auto [columns, steps] = job.loops.axes[0];
  std::array<Element, kTile> xs;
  std::array<Element, kTile> ys;
  for (std::int64_t at = elements.begin; at < elements.end;) {
    const std::int64_t count = std::min({kTile, columns - at % columns, elements.end - at});
    const Offsets offsets = job.loops.at(at);
    const Element* x =
        gather(static_cast<const Element*>(job.x) + offsets.x, steps.x, count, xs.data());
    const Element* y =
        gather(static_cast<const Element*>(job.y) + offsets.y, steps.y, count, ys.data());
    Element* out = static_cast<Element*>(job.out) + offsets.out;
    if (steps.out == 1) {
      add_span(kernels, x, y, count, out);
    } else {
      add_span(kernels, x, y, count, xs.data());
      for (std::int64_t i = 0; i < count; ++i) out[i * steps.out] = xs[i];
    }
    at += count;
  }
}

}  // namespace

void run_on_cpu(std::string_view operation, const BroadcastAdd& job) {
  const CpuKernels& kernels = cpu_kernels();
  const auto add = core::dispatch(
      operation, core::kFloatTypes, job.dtype,
      []<DType kType>(core::Tag<kType>) { return &add_share<core::HostElement<kType>>; });
  const std::int64_t count = job.loops.count();
  cpu::run_shares({operation, "broadcast_add", kernels.target},
                  cpu_workers(count, core::cpu_threads()), {.count = count, .granule = kGranule},
                  [&](core::Range share, int /*worker*/) { add(kernels, job, share); });
}

}  // namespace griffin::nn::elementwise
