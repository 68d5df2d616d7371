/// What `griffin tune` measures. Each family of kernels has a file here, and a line in `kFamilies`.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/timing.h"
#include "core/tuning/case.h"
#include "griffin/tensor.h"
#include "tune/search.h"

namespace griffin::tune {

struct Subject {
  Device device;
  tuning::Case part;

  friend bool operator==(const Subject&, const Subject&) = default;
};

/// Random operands for a subject. Both functions run with whatever is tuned at the time.
struct Rig {
  bench::Work run;
  /// Runs once, and throws unless sampled results are libsecp256k1's, or near enough to float64's.
  std::function<void()> verify;
  bench::Clock clock;
};

/// What a subject takes of the machine while it runs.
struct Demand {
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
  bool host_threads = false;  ///< Even with a GPU.
};

/// The numbers of a `--size`.
using Size = std::vector<std::int64_t>;

/// Operations that are sized, searched and timed alike.
struct Family {
  std::vector<std::string_view> (*operations)();
  std::vector<tuning::Kernel> (*kernels)();
  std::string_view size_form;  ///< As in "ROWSxCOLUMNS".

  /// Every part of a call of that size. Without a type, the device's usual one.
  std::vector<tuning::Case> (*parts)(std::string_view operation, const Size& size,
                                     std::optional<DType> dtype, Device device);
  /// Common sizes, few enough that all operations take about a minute.
  std::vector<tuning::Case> (*usual_parts)(std::string_view operation, std::optional<DType> dtype,
                                           Device device);

  Demand (*demand)(const Subject& subject);
  Rig (*rig)(const Subject& subject);
  std::vector<Axis> (*axes)(const Subject& subject);
  /// What the planner settles on. Its part may have fewer rows, where those are chunked.
  tuning::Choice (*choice)(const Subject& subject);

  /// How many numbers a size has.
  [[nodiscard]] std::size_t rank() const;
};

Family curve_family();
Family gemm_family();
inline constexpr std::array kFamilies{curve_family, gemm_family};

/// Of every family.
std::vector<std::string> operation_names();
std::vector<tuning::Kernel> tunable_kernels();

Family family_of(std::string_view operation);
Family family_of(const Subject& subject);

/// Whether its operands leave half of the free memory, on the device and on the host.
bool fits_in_memory(const Subject& subject);

}  // namespace griffin::tune
