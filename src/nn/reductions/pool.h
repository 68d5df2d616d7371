/// Pooling, in one source for the CPU and the GPU. It is a thousandth of an encoder's work.
#pragma once

#include <cmath>
#include <string_view>

#include "griffin/nn/reductions.h"
#include "nn/common/columns.h"
#include "nn/common/matrix.h"

namespace griffin::nn::reductions {

struct Pool {
  Pooling pooling;
  ConstMatrix x;
  IntegerColumn starts;
  Matrix out;

  /// One element of the result. `read(row)` gives that column of x.
  template <class Read>
  [[nodiscard]] GRIFFIN_HOST_DEVICE float of(std::int64_t sequence, const Read& read) const {
    const core::Range rows = starts.range(sequence, x.rows);
    if (rows.size() == 0) return 0;
    if (pooling == Pooling::last) return read(rows.end - 1);
    float result = read(rows.begin);
    if (pooling == Pooling::first) return result;
    for (std::int64_t i = 1; i < rows.size(); ++i) {
      const float value = read(rows.begin + i);
      if (pooling != Pooling::max) {
        result += pooling == Pooling::weighted_mean ? static_cast<float>(i + 1) * value : value;
      } else if (value > result || std::isnan(value)) {
        result = value;
      }
    }
    const auto count = static_cast<float>(rows.size());
    if (pooling == Pooling::max) return result;
    if (pooling == Pooling::mean) return result / count;
    return result / (pooling == Pooling::weighted_mean ? count * (count + 1) / 2 : sqrtf(count));
  }
};

void run_on_cpu(std::string_view operation, const Pool& job);
void run_on_gpu(std::string_view operation, const Pool& job, StreamView stream);

}  // namespace griffin::nn::reductions
