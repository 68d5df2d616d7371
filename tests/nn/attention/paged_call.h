/// A case of paged or ragged attention: its operands on a device, and its float64 result.
#pragma once

#include "griffin/nn/paged_attention.h"
#include "nn/attention/call.h"

namespace griffin::test {

struct SequenceSize {
  std::int64_t queries = 0;
  std::int64_t keys = queries;
};

struct PagedCase {
  std::string_view name;
  std::vector<SequenceSize> sequences;
  std::int64_t heads = 4;
  std::int64_t kv_heads = 2;
  std::int64_t head_dim = 64;
  std::int64_t value_dim = head_dim;
  std::int64_t block_size = 16;  ///< Zero for `ragged_attention`, where keys must equal queries.
  nn::RaggedAttentionOptions options{.causal = true};
  Order order = Order::tokens_first;  ///< That is NHD, and `dense` is HND.
  DType index_dtype = DType::int32;
};

/// Integers of either index type on a device.
class IndexTensor {
 public:
  IndexTensor(DType dtype, const Dims& shape, Device device)
      : memory_(ConstTensorView(nullptr, dtype, shape).numel() * element_size(dtype), device),
        view_(memory_.view(dtype, shape)) {}

  [[nodiscard]] const TensorView& view() const { return view_; }
  void write(const std::vector<std::int64_t>& values);

 private:
  GuardedBuffer memory_;
  TensorView view_;
};

/// Blocks are in a random order. Unused slots and spare tokens hold NaN, and unused entries of the
/// table point far outside the cache.
class PagedCall {
 public:
  PagedCall(const PagedCase& test, DType dtype, Device device);

  /// Writes operands where the first ones lie, for as many sequences, which must fit there.
  void load(const std::vector<SequenceSize>& sequences);

  void run(const Workspace& workspace = {}, StreamView stream = {}) const;

  /// Describes where `out` differs from float64, or has changed in a spare token's row.
  [[nodiscard]] std::string mismatches() const;

  PagedCase test;
  std::int64_t tokens;
  std::int64_t max_blocks;
  std::int64_t blocks;
  PlacedHeads q;
  PlacedHeads k;
  PlacedHeads v;
  PlacedHeads out;
  IndexTensor query_starts;
  IndexTensor key_lengths;
  IndexTensor block_table;

 private:
  std::vector<reference::Row> expected_;
  std::vector<std::int64_t> expected_rows_;
};

}  // namespace griffin::test
