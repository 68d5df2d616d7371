/// What `griffin tune` measures.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tune/trial.h"

namespace griffin::tune {

inline constexpr std::array<std::string_view, 7> kNames{
    "public_keys", "multiply", "tweak_add", "matmul", "linear", "ffn", "swiglu_mlp"};

/// The rows of a curve operation; or the rows, depth and columns of a dense one.
using Size = std::vector<std::int64_t>;

/// How many numbers a size has for one of `kNames`.
std::size_t rank_of(std::string_view name);

/// Every part of a call of that size. Without a type, the device's usual one.
std::vector<Subject> subjects_for(std::string_view name, const Size& size,
                                  std::optional<DType> dtype, Device device);

/// Common sizes, few enough that all names take about a minute.
std::vector<Subject> usual_subjects(std::string_view name, std::optional<DType> dtype,
                                    Device device);

/// Whether its operands leave half of the free memory, on the device and on the host.
bool fits_in_memory(const Subject& subject);

}  // namespace griffin::tune
