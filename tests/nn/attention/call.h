/// A case of attention: its operands on a device, and its float64 result.
#pragma once

#include <optional>
#include <string_view>

#include "griffin/nn/attention.h"
#include "support/guarded_buffer.h"
#include "testing/attention.h"

namespace griffin::test {

/// How [batch, heads, length, head_dim] lies in memory.
enum class Order : std::uint8_t {
  dense,
  tokens_first,  ///< As [batch, length, heads, head_dim].
  cache_slice,   ///< With more slots than it shows.
  reversed,      ///< The last row comes first.
  misaligned,
  every_other_column,
  transposed
};

/// A tensor with poison in its gaps and around it.
class PlacedHeads {
 public:
  /// All poison.
  PlacedHeads(DType dtype, const Dims& shape, Device device, Order order);

  [[nodiscard]] const TensorView& view() const { return view_; }

  void write(const reference::HostMatrix& values);

  /// Fails the test if anything but the elements has been written.
  [[nodiscard]] reference::HostMatrix read() const;

 private:
  template <class Visit>
  void for_each_element(Visit visit) const;

  GuardedBuffer memory_;
  TensorView view_;
  std::int64_t origin_ = 0;  ///< Of the first element, in elements.
};

/// Masks hide a third of the keys at random, every key from every fifth query, and every seventh
/// key, which holds NaN, from all. Those of numbers add to the other scores.
enum class MaskType : std::uint8_t { none, boolean, float32, same_as_q };

struct AttentionCase {
  std::string_view name;
  reference::AttentionShape shape;
  bool causal = false;
  std::vector<std::int64_t> key_lengths{};  ///< The slots beyond them hold NaN.
  MaskType mask = MaskType::none;
  Dims mask_shape{};
  std::optional<float> scale{};
  Order order = Order::dense;
  DType key_lengths_dtype = DType::int32;
  std::optional<std::int64_t> window{};
  std::optional<float> softcap{};
};

class AttentionCall {
 public:
  AttentionCall(const AttentionCase& test, DType dtype, Device device);

  void run(const Workspace& workspace = {}, StreamView stream = {}) const {
    nn::attention(q.view(), k.view(), v.view(), out.view(), options, workspace, stream);
  }

  /// Describes where `out` differs from float64, and poisons it again.
  [[nodiscard]] std::string take_mismatches();

  /// Changes q and the key lengths where they lie.
  void change_inputs(std::uint64_t seed, const std::vector<std::int64_t>& key_lengths);

  reference::Attention host;
  PlacedHeads q;
  PlacedHeads k;
  PlacedHeads v;
  PlacedHeads out;
  nn::AttentionOptions options;

 private:
  void make_mask(const AttentionCase& test, Device device);
  void poison_unused_slots(bool has_mask);
  void write_key_lengths();

  std::optional<GuardedBuffer> mask_;
  std::optional<GuardedBuffer> key_lengths_;
  std::vector<reference::Row> expected_;
};

}  // namespace griffin::test
