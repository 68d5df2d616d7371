#include "nn/attention/paged_call.h"

#include <algorithm>
#include <numeric>
#include <random>

namespace griffin::test {
namespace {

using reference::HostMatrix;

constexpr std::int64_t kSpareTokens = 3;
constexpr std::int64_t kFarBlock = 2'000'000'000;

std::int64_t blocks_for(const PagedCase& test, const SequenceSize& size) {
  return test.block_size == 0 ? 0 : (size.keys + test.block_size - 1) / test.block_size;
}

std::int64_t count_tokens(const PagedCase& test) {
  std::int64_t tokens = kSpareTokens;
  for (const SequenceSize& size : test.sequences) tokens += size.queries;
  return tokens;
}

std::int64_t count_columns(const PagedCase& test) {
  std::int64_t most = 0;
  for (const SequenceSize& size : test.sequences) most = std::max(most, blocks_for(test, size));
  return most + 1;
}

std::int64_t count_blocks(const PagedCase& test) {
  std::int64_t blocks = 2;
  for (const SequenceSize& size : test.sequences) blocks += blocks_for(test, size);
  return blocks;
}

Dims cache_shape(const PagedCase& test, std::int64_t width) {
  if (test.block_size == 0) return {1, test.kv_heads, count_tokens(test), width};
  return {count_blocks(test), test.kv_heads, test.block_size, width};
}

HostMatrix poisoned(const PlacedHeads& tensor) {
  const TensorView& view = tensor.view();
  HostMatrix matrix{view.dtype, view.shape[0] * view.shape[1] * view.shape[2], view.shape[3]};
  std::ranges::fill(matrix.bytes, std::byte{GuardedBuffer::kPoison});
  return matrix;
}

void copy_row(const HostMatrix& from, std::int64_t row, HostMatrix& to, std::int64_t to_row) {
  const std::int64_t bytes = from.columns * element_size(from.dtype);
  std::copy_n(from.bytes.begin() + row * bytes, bytes, to.bytes.begin() + to_row * bytes);
}

/// As the operators take it: tokens before heads, and with the first axis only for a cache.
TensorView tokens_first(const PlacedHeads& tensor, bool is_cache = false) {
  const auto reorder = [&](const Dims& dims) {
    return is_cache ? Dims{dims[0], dims[2], dims[1], dims[3]} : Dims{dims[2], dims[1], dims[3]};
  };
  const TensorView& view = tensor.view();
  return {view.data, view.dtype, reorder(view.shape), reorder(view.strides), view.device};
}

/// One sequence as a dense problem, with values of its own.
reference::Attention draw(const PagedCase& test, const SequenceSize& size, DType dtype,
                          std::uint64_t seed) {
  reference::Attention host(
      {1, test.heads, test.kv_heads, size.queries, size.keys, test.head_dim, test.value_dim},
      dtype);
  for (HostMatrix* matrix : {&host.q, &host.k, &host.v}) {
    *matrix = reference::random_matrix(dtype, matrix->rows, matrix->columns, 1, seed++);
  }
  host.causal = test.options.causal;
  host.scale = test.options.scale;
  host.window = test.options.window;
  host.softcap = test.options.softcap;
  return host;
}

}  // namespace

void IndexTensor::write(const std::vector<std::int64_t>& values) {
  if (view_.dtype == DType::int64) return memory_.write(values.data());
  memory_.write(std::vector<std::int32_t>(values.begin(), values.end()).data());
}

PagedCall::PagedCall(const PagedCase& test, DType dtype, Device device)
    : test(test),
      tokens(count_tokens(test)),
      max_blocks(count_columns(test)),
      blocks(count_blocks(test)),
      q(dtype, {1, test.heads, tokens, test.head_dim}, device, test.order),
      k(dtype, cache_shape(test, test.head_dim), device, test.order),
      v(dtype, cache_shape(test, test.value_dim), device, test.order),
      out(dtype, {1, test.heads, tokens, test.value_dim}, device, test.order),
      query_starts(test.index_dtype, {std::ssize(test.sequences) + 1}, device),
      key_lengths(test.index_dtype, {std::ssize(test.sequences)}, device),
      block_table(test.index_dtype, {std::ssize(test.sequences), max_blocks}, device) {
  load(test.sequences);
}

void PagedCall::load(const std::vector<SequenceSize>& sequences) {
  std::vector<std::int64_t> free_blocks(blocks);
  std::iota(free_blocks.begin(), free_blocks.end(), 0);
  std::ranges::shuffle(free_blocks, std::mt19937(expected_.size()));
  expected_.clear();
  expected_rows_.clear();
  HostMatrix queries = poisoned(q);
  HostMatrix keys = poisoned(k);
  HostMatrix values = poisoned(v);
  std::vector<std::int64_t> starts{0};
  std::vector<std::int64_t> lengths;
  std::vector<std::int64_t> table(sequences.size() * max_blocks, kFarBlock);
  for (const SequenceSize& size : sequences) {
    const reference::Attention host = draw(test, size, q.view().dtype, 3 * starts.size());
    std::int64_t* own_blocks = &table[lengths.size() * max_blocks];
    for (std::int64_t i = 0; i < blocks_for(test, size); ++i) {
      own_blocks[i] = free_blocks.back();
      free_blocks.pop_back();
    }
    for (std::int64_t row = 0; row < host.k.rows; ++row) {
      const std::int64_t head = row / size.keys;
      const std::int64_t key = row % size.keys;
      const std::int64_t slots = test.block_size;
      const std::int64_t to =
          slots == 0 ? head * tokens + starts.back() + key
                     : (own_blocks[key / slots] * test.kv_heads + head) * slots + key % slots;
      copy_row(host.k, row, keys, to);
      copy_row(host.v, row, values, to);
    }
    for (std::int64_t row = 0; row < host.q.rows; ++row) {
      expected_rows_.push_back(row / size.queries * tokens + starts.back() + row % size.queries);
      copy_row(host.q, row, queries, expected_rows_.back());
    }
    std::ranges::move(host.result(), std::back_inserter(expected_));
    starts.push_back(starts.back() + size.queries);
    lengths.push_back(size.keys);
  }
  q.write(queries);
  k.write(keys);
  v.write(values);
  out.write(poisoned(out));
  query_starts.write(starts);
  key_lengths.write(lengths);
  block_table.write(table);
}

void PagedCall::run(const Workspace& workspace, StreamView stream) const {
  if (test.block_size == 0) {
    return nn::ragged_attention(tokens_first(q), tokens_first(k), tokens_first(v),
                                query_starts.view(), tokens_first(out), test.options, workspace,
                                stream);
  }
  nn::paged_attention(tokens_first(q), tokens_first(k, true), tokens_first(v, true),
                      query_starts.view(), key_lengths.view(), block_table.view(),
                      tokens_first(out), test.options, workspace, stream);
}

std::string PagedCall::mismatches() const {
  HostMatrix result = out.read();
  std::string mismatches =
      expected_.empty() ? "" : reference::find_mismatches(result, expected_, expected_rows_);
  const HostMatrix poison = poisoned(out);
  for (const std::int64_t row : expected_rows_) copy_row(poison, row, result, row);
  if (result.bytes != poison.bytes) mismatches += "a row of no sequence was written";
  return mismatches;
}

}  // namespace griffin::test
