#include "core/dtype.h"

#include <algorithm>

#include "core/fail.h"

namespace griffin {
namespace {

constexpr std::size_t row_of_table(DType dtype) { return static_cast<std::size_t>(dtype); }

constexpr bool is_table_consistent() {
  std::size_t row = 0;
  return std::ranges::all_of(kDTypeTraits, [&](const DTypeTraits& traits) {
    return row_of_table(traits.dtype) == row++ && element_size(traits.dtype) == traits.size;
  });
}
static_assert(is_table_consistent());

}  // namespace

const DTypeTraits& traits_of(DType dtype) {
  if (row_of_table(dtype) >= kDTypeTraits.size()) {
    core::fail("traits_of", "{} is not a DType", row_of_table(dtype));
  }
  return kDTypeTraits[row_of_table(dtype)];
}

std::string to_string(DType dtype) {
  if (row_of_table(dtype) < kDTypeTraits.size()) return std::string(traits_of(dtype).name);
  return fmt::format("unknown type {}", row_of_table(dtype));
}

std::optional<DType> parse_dtype(std::string_view name) {
  const auto* const found = std::ranges::find(kDTypeTraits, name, &DTypeTraits::name);
  return found == kDTypeTraits.end() ? std::nullopt : std::optional(found->dtype);
}

void core::reject_dtype(std::string_view operation, std::string_view name, DType dtype,
                        std::initializer_list<DType> allowed) {
  std::string list;
  for (const DType& choice : allowed) {
    if (!list.empty()) list += &choice + 1 == allowed.end() ? " or " : ", ";
    list += to_string(choice);
  }
  fail(operation, "{} is {}, but must be {}", name, to_string(dtype), list);
}

}  // namespace griffin
