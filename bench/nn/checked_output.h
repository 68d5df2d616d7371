#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/timing.h"
#include "griffin/buffer.h"
#include "testing/reference.h"

namespace griffin::bench {

/// Evenly spread from the first to the last, which also varies their place within a tile.
std::vector<std::int64_t> sample_indices(std::int64_t size, std::int64_t most);

/// The matrices one after another.
Buffer upload(std::initializer_list<std::reference_wrapper<const reference::HostMatrix>> matrices,
              Device device);

/// The output of a layer, and the float64 result of a few of its rows.
class CheckedOutput {
 public:
  using Rows = std::vector<reference::Row>;

  /// `layer` maps rows of `input` to rows of the output.
  CheckedOutput(const reference::HostMatrix& input, const std::function<Rows(const Rows&)>& layer,
                Device device);

  [[nodiscard]] Device device() const { return memory_.device(); }
  [[nodiscard]] TensorView view() { return memory_.view(dtype_, shape_); }

  /// Poisons the output, runs `work`, and throws unless sampled rows agree with float64.
  void verify(std::string_view benchmark, std::string_view name, const Work& work);

  /// What `verify` compares, in words.
  [[nodiscard]] std::string verified() const;

 private:
  std::vector<std::int64_t> sampled_rows_;
  Rows expected_;
  DType dtype_;
  Dims shape_;
  Buffer memory_;
};

}  // namespace griffin::bench
