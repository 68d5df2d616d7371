#include "models/convert.h"

#include <algorithm>

#include "nn/cpu/float16.h"

namespace griffin::models {
namespace {

template <class Visit>
void with_element_type(DType dtype, const Visit& visit) {
  if (dtype == DType::float32) return visit(float{});
  if (dtype == DType::float16) return visit(nn::cpu::Float16{});
  visit(nn::cpu::BFloat16{});
}

}  // namespace

void convert(const void* source, DType from, std::int64_t count, void* destination, DType to) {
  with_element_type(from, [&]<class From>(From /*tag*/) {
    with_element_type(to, [&]<class To>(To /*tag*/) {
      const auto* elements = static_cast<const From*>(source);
      std::transform(elements, elements + count, static_cast<To*>(destination),
                     [](From value) { return nn::cpu::narrow<To>(nn::cpu::widen(value)); });
    });
  });
}

}  // namespace griffin::models
