#include "nn/attention/cpu/rows.h"

#include <array>
#include <cmath>

#include "core/dtype.h"

namespace griffin::nn::attend {
namespace {

using core::widen;

template <class Work>
void with_element_type(DType dtype, Work work) {
  core::dispatch(kOperation, core::kFloatTypes, dtype,
                 [&]<DType kType>(core::Tag<kType>) { work(core::HostElement<kType>{}); });
}

template <class Element>
float bias_of(Element element) {
  if constexpr (std::is_same_v<Element, std::uint8_t>) {
    return element == 0 ? kHiddenScore : 0;
  } else {
    return widen(element);
  }
}

}  // namespace

void read_query(const Problem& problem, Position at, float* query) {
  with_element_type(problem.shape.dtype, [&]<class Element>(Element) {
    const auto* elements = reinterpret_cast<const Element*>(problem.q[at]);
    const float scale = problem.scale;
    for (int i = 0; i < problem.shape.head_dim; ++i) query[i] = widen(elements[i]) * scale;
  });
}

void hide_keys(const Problem& problem, Position at, const Sequence& sequence, core::Range keys,
               float* scores, std::int64_t step, bool* seen) {
  const auto in_block = [&](int key) {
    return std::clamp<std::int64_t>(key - keys.begin, 0, keys.size());
  };
  const core::Range visible{in_block(problem.key_begin(at.index, sequence)),
                            in_block(problem.key_end(at.index, sequence))};
  for (std::int64_t i = 0; i < visible.begin; ++i) scores[i * step] = kHiddenScore;
  for (std::int64_t i = visible.end; i < keys.size(); ++i) scores[i * step] = kHiddenScore;
  const Mask& mask = problem.mask;
  if (!mask.exists()) return;
  const auto add_mask = [&]<class Element>(Element) {
    const std::int64_t stride = mask.key_stride / std::int64_t{sizeof(Element)};
    const Element* elements = reinterpret_cast<const Element*>(mask.rows[at]) + keys.begin * stride;
    for (std::int64_t i = visible.begin; i < visible.end; ++i) {
      const float bias = bias_of(elements[i * stride]);
      // A hidden key may hold NaN, which adding would keep.
      if (bias == kHiddenScore) {
        scores[i * step] = kHiddenScore;
      } else {
        scores[i * step] += bias;
        seen[i] = true;
      }
    }
  };
  if (mask.dtype == DType::boolean) return add_mask(std::uint8_t{});
  with_element_type(mask.dtype, add_mask);
}

void write_result(const Problem& problem, Position at, const float* acc, float total) {
  const float normalizer = total == 0 ? 0 : 1 / total;
  with_element_type(problem.shape.dtype, [&]<class Element>(Element) {
    auto* elements = reinterpret_cast<Element*>(problem.out[at]);
    for (int i = 0; i < problem.shape.value_dim; ++i) {
      elements[i] = core::narrow<Element>(acc[i] * normalizer);
    }
  });
}

void merge_splits(const Problem& problem, Position at, const float* partials, int splits) {
  const int value_dim = problem.shape.value_dim;
  const std::int64_t pitch = kPartialHeader + value_dim;
  float maximum = std::numeric_limits<float>::lowest();
  for (int split = 0; split < splits; ++split) maximum = std::max(maximum, partials[split * pitch]);
  std::array<float, kLargestHeadDim> acc{};
  float total = 0;
  for (int split = 0; split < splits; ++split) {
    const float* partial = partials + split * pitch;
    const float factor = std::exp(partial[0] - maximum);
    total += factor * partial[1];
    for (int i = 0; i < value_dim; ++i) acc[i] += factor * partial[kPartialHeader + i];
  }
  write_result(problem, at, acc.data(), total);
}

}  // namespace griffin::nn::attend
