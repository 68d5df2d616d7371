/// Random operands for one operation, and the check of what was computed from them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ec/ops/operations.h"
#include "griffin/ec.h"

namespace griffin::bench {

inline constexpr std::int64_t kMega = 1 << 20;

/// The output is always compressed.
struct Shape {
  const ec::Operation* operation = &ec::kPublicKeys;
  std::int64_t rows = 0;
  ec::Format point_format = ec::Format::compressed;
  bool shared_scalar = false;
  bool shared_point = false;
  bool constant_time = false;
};

/// As in "64M keys" or "4M rows, compressed points, one scalar, constant time". K and M are powers
/// of two.
std::string describe(const Shape& shape);

class Workload {
 public:
  /// The scalars are uniform and all different, also from those of any other seed below 2^16.
  Workload(const Shape& shape, Device device, bool pinned = false, int seed = 0);

  /// Turns to the first `rows` rows, and spoils the outputs that `verify` will read, so that an
  /// earlier run can't pass for the next.
  void reset(std::int64_t rows);

  void set_constant_time(bool constant_time) { shape_.constant_time = constant_time; }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Device device() const { return out_.device(); }
  [[nodiscard]] ec::Multiplication job();

  /// In the shape's mode, whatever `options` says.
  void run(ec::Options options, StreamView stream);

  /// Throws unless every status is ok and some thousands of rows equal libsecp256k1's. Returns
  /// that in words. The work must have finished.
  std::string verify();

  /// The same for every row.
  void verify_all();

  /// Every result, in `host`, which must hold them.
  void download(Buffer& host);

 private:
  void verify_rows(const std::vector<core::Range>& ranges);

  Shape shape_;
  Buffer points_, scalars_, out_, status_;
  std::vector<core::Range> samples_;
};

}  // namespace griffin::bench
