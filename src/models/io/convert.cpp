#include "models/io/convert.h"

#include <algorithm>

#include "core/dtype.h"

namespace griffin::models {

void convert(const void* source, DType from, std::int64_t count, void* destination, DType to) {
  constexpr std::string_view kConvert = "convert";
  core::dispatch(kConvert, core::kFloatTypes, from, [&]<DType kFrom>(core::Tag<kFrom>) {
    core::dispatch(kConvert, core::kFloatTypes, to, [&]<DType kTo>(core::Tag<kTo>) {
      using From = core::HostElement<kFrom>;
      using To = core::HostElement<kTo>;
      const auto* elements = static_cast<const From*>(source);
      std::transform(elements, elements + count, static_cast<To*>(destination),
                     [](From value) { return core::narrow<To>(core::widen(value)); });
    });
  });
}

}  // namespace griffin::models
