// append_paged_kv and pool. attention/paged_test.cpp has the attention on ragged batches.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "nn/elementwise/table.h"
#include "nn/strided_tensor.h"

namespace griffin::test {
namespace {

using Ragged = RowTest;
GRIFFIN_ON_EVERY_BACKEND(Ragged);

constexpr std::int64_t kHeads = 3;

/// A cache of 3 blocks of 4 slots, in which only these slots have been written.
HostMatrix cache_with(const HostMatrix& tokens, const std::vector<std::int64_t>& slots) {
  const std::int64_t bytes = std::ssize(tokens.bytes) / std::ssize(slots);
  HostMatrix cache{tokens.dtype, 1, 12 * bytes / element_size(tokens.dtype)};
  std::ranges::fill(cache.bytes, std::byte{GuardedBuffer::kPoison});
  for (std::int64_t token = 0; token < std::ssize(slots); ++token) {
    if (slots[token] < 0 || slots[token] >= 12) continue;
    std::memcpy(&cache.bytes[slots[token] * bytes], &tokens.bytes[token * bytes], bytes);
  }
  return cache;
}

TEST_P(Ragged, AnAppendWritesItsSlotsAndLeavesOutTheRest) {
  const std::vector<std::int64_t> slots{11, -1, 0, 12, 5, (1LL << 32) + 1, 4, INT64_MIN, INT64_MAX};
  GuardedBuffer placed_slots(slots, device());
  for (const DType dtype : kFloatTypes) {
    for (int index = 0; index < 2 * kLayouts; ++index) {
      const auto layout = static_cast<Layout>(index / 2);
      const std::int64_t value_dim = index % 2 == 0 ? 16 : 5;
      StridedTensor k(dtype, {9, kHeads, 16}, device(), layout);
      StridedTensor v(dtype, {9, kHeads, value_dim}, device(), layout);
      const StridedTensor k_cache(dtype, {3, 4, kHeads, 16}, device(), layout);
      const StridedTensor v_cache(dtype, {3, 4, kHeads, value_dim}, device(), layout);
      const HostMatrix keys = k.fill_randomly(1);
      const HostMatrix values = v.fill_randomly(2);
      nn::append_paged_kv(k.view(), v.view(), placed_slots.view(DType::int64, {9}), k_cache.view(),
                          v_cache.view());
      EXPECT_TRUE(k_cache.read().bytes == cache_with(keys, slots).bytes) << index;
      EXPECT_TRUE(v_cache.read().bytes == cache_with(values, slots).bytes) << index;
    }
  }
}

double pooled(const Values& column, nn::Pooling pooling) {
  if (column.empty()) return 0;
  if (pooling == nn::Pooling::first) return column.front();
  if (pooling == nn::Pooling::last) return column.back();
  if (pooling == nn::Pooling::max) return std::ranges::max(column);
  double sum = 0;
  double weights = 0;
  for (std::size_t i = 0; i < column.size(); ++i) {
    const double weight = pooling == nn::Pooling::weighted_mean ? static_cast<double>(i + 1) : 1;
    sum += weight * column[i];
    weights += weight;
  }
  return sum / (pooling == nn::Pooling::mean_sqrt_length ? std::sqrt(weights) : weights);
}

TEST_P(Ragged, PoolingMatchesFloat64AndClampsItsStarts) {
  constexpr std::int64_t kColumns = 261;
  GuardedBuffer starts(std::vector<std::int32_t>{-3, 1, 1, 20, 99}, device());
  const std::array edges{0, 1, 1, 20, 25};
  for (const DType dtype : kFloatTypes) {
    const HostMatrix x = reference::random_matrix(dtype, 25, kColumns, 1, 1);
    const Values values = values_of(x);
    for (int mode = 0; mode < 6; ++mode) {
      const auto pooling = static_cast<nn::Pooling>(mode);
      const auto out =
          PlacedTensor::output(DType::float32, 4, kColumns, device(), kOddPlacements[mode]);
      nn::pool(PlacedTensor(x, device(), kOddPlacements[mode]).view(),
               starts.view(DType::int32, {5}), out.view(), pooling);
      const Values actual = values_of(out.read());
      for (std::int64_t i = 0; i < std::ssize(actual); ++i) {
        Values column;
        for (int row = edges[i / kColumns]; row < edges[i / kColumns + 1]; ++row) {
          column.push_back(values[row * kColumns + i % kColumns]);
        }
        ASSERT_NEAR(actual[i], pooled(column, pooling), 2e-6) << "mode " << mode << " at " << i;
      }
    }
  }
}

}  // namespace
}  // namespace griffin::test
