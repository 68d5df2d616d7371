/// Batches of inputs, and what libsecp256k1 makes of them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ec/ops/operations.h"
#include "ec/support/numbers.h"

namespace griffin::test {

inline constexpr std::array kFormats{ec::Format::compressed, ec::Format::uncompressed,
                                     ec::Format::xonly};

/// The operations on a point and a scalar.
enum class Operation : std::uint8_t { public_keys, multiply, tweak_add };

inline const ec::Operation& definition_of(Operation operation) {
  constexpr std::array kDefinitions{&ec::kPublicKeys, &ec::kMultiply, &ec::kTweakAdd};
  return *kDefinitions[static_cast<int>(operation)];
}

struct Batch {
  Operation operation = Operation::public_keys;
  Bytes scalars;
  Bytes points{};
  ec::Format point_format = ec::Format::compressed;
  bool shared_scalar = false;
  bool shared_point = false;

  [[nodiscard]] std::int64_t rows() const;
};

struct Results {
  Bytes points;  ///< Uncompressed.
  std::vector<ec::Status> status;

  [[nodiscard]] Bytes in(ec::Format format) const;
};

/// By the pubkey_tweak functions, which the library's own verification does not use.
Results expected_results(const Batch& batch);

/// k·G for each k.
Bytes points_of(const std::vector<Number>& scalars, ec::Format format);

/// A batch with its results, found once.
struct Example {
  Batch batch;
  Results expected;

  explicit Example(const Batch& batch) : batch(batch), expected(expected_results(batch)) {}

  /// The same rows over and over, or only the first of them: any size for no more reference work.
  [[nodiscard]] Example resized(std::int64_t rows) const;
};

/// Random rows, among them invalid scalars and points. Every call gives the same ones.
const Example& mixed_example(Operation operation);

/// Wrong in every way that a point of that format can be.
Bytes invalid_points(ec::Format format);

}  // namespace griffin::test
