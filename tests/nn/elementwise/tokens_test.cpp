// The operators that read token ids or positions.
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>

#include "nn/elementwise/table.h"

namespace griffin::test {
namespace {

using reference::find_mismatches;
using reference::random_matrix;
using Integers = std::vector<std::int64_t>;

constexpr std::int64_t kHuge = std::numeric_limits<std::int64_t>::max();
const nn::RopeConfig kLlama3{.theta = 500000, .rope_type = "llama3", .factor = 32};

std::vector<Placement> all_placements() {
  std::vector<Placement> placements(kOddPlacements.begin(), kOddPlacements.end());
  placements.push_back(kDense);
  return placements;
}

HostMatrix poison(DType dtype, std::int64_t rows, std::int64_t columns) {
  return PlacedTensor::output(dtype, rows, columns, Device::cpu()).read();
}

void copy_row(const HostMatrix& from, std::int64_t from_row, HostMatrix& to, std::int64_t to_row) {
  const std::int64_t bytes = from.columns * element_size(from.dtype);
  std::memcpy(&to.bytes[to_row * bytes], &from.bytes[from_row * bytes], bytes);
}

/// Rows that count through sequences, tokens and heads, as a projection writes them, seen as
/// [batch, heads, length, size].
TensorView as_heads(const PlacedTensor& matrix, std::int64_t heads, std::int64_t length) {
  const TensorView& view = matrix.view();
  const std::int64_t row = view.strides[0];
  return {view.data,
          view.dtype,
          {view.shape[0] / heads / length, heads, length, view.shape[1]},
          {length * heads * row, row, heads * row, view.strides[1]},
          view.device};
}

class Embedding : public RowTest {
 protected:
  /// An id out of range leaves poison, which is a NaN.
  static HostMatrix rows_of(const HostMatrix& table, const Integers& ids) {
    HostMatrix rows = poison(table.dtype, std::ssize(ids), table.columns);
    for (std::int64_t i = 0; i < rows.rows; ++i) {
      if (ids[i] >= 0 && ids[i] < table.rows) copy_row(table, ids[i], rows, i);
    }
    return rows;
  }
};
GRIFFIN_ON_EVERY_BACKEND(Embedding);

TEST_P(Embedding, CopiesRowsFromAndToEveryView) {
  const Integers ids{10, 0, 3, 3, 7};
  GuardedBuffer placed_ids(ids, device());
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t width : {1, 37, 72}) {
      const HostMatrix table = random_matrix(dtype, 11, width, 1, 1);
      for (const Placement& placement : all_placements()) {
        const auto out = PlacedTensor::output(dtype, 5, width, device(), placement);
        const PlacedTensor weight(table, device(), placement);
        nn::embedding(placed_ids.view(DType::int64, {5}), weight.view(), out.view());
        EXPECT_TRUE(out.read().bytes == rows_of(table, ids).bytes) << placement.name << width;
      }
    }
  }
}

TEST_P(Embedding, ReadsAPackedTable) {
  const Integers ids{69, 0, 15, 16, 17, 64};
  GuardedBuffer placed_ids(ids, device());
  for (const DType dtype : kFloatTypes) {
    const HostMatrix table = random_matrix(dtype, 70, 37, 1, 1);
    const PlacedTensor weight(table, device());
    const nn::PackedWeight packed(weight.view());
    const auto out = PlacedTensor::output(dtype, 6, 37, device());
    nn::embedding(placed_ids.view(DType::int64, {6}), packed, out.view());
    EXPECT_TRUE(out.read().bytes == rows_of(table, ids).bytes) << to_string(dtype);
  }
}

TEST_P(Embedding, ReadsTransposedInt32Ids) {
  const HostMatrix table = random_matrix(DType::bfloat16, 6, 9000, 1, 1);
  const PlacedTensor weight(table, device());
  GuardedBuffer ids(std::vector<std::int32_t>{5, 4, 3, 2, 1, 0}, device());
  const auto out = PlacedTensor::output(table.dtype, 6, 9000, device());
  nn::embedding({ids.data(), DType::int32, {3, 2}, {1, 3}, device()}, weight.view(),
                {out.view().data, table.dtype, {3, 2, 9000}, device()});
  EXPECT_TRUE(out.read().bytes == rows_of(table, {5, 2, 4, 1, 3, 0}).bytes);
}

TEST_P(Embedding, AnIdOutOfRangeIsAnErrorOrARowOfNan) {
  const HostMatrix table = random_matrix(DType::float32, 4, 8, 1, 1);
  const PlacedTensor weight(table, device());
  const HostMatrix before = random_matrix(table.dtype, 2, 8, 1, 2);
  for (const std::int64_t bad : Integers{-1, 4, std::int64_t{1} << 32, kHuge}) {
    const Integers ids{2, bad};
    GuardedBuffer placed_ids(ids, device());
    const PlacedTensor out(before, device());
    const auto call = [&] {
      nn::embedding(placed_ids.view(DType::int64, {2}), weight.view(), out.view());
    };
    if (device().is_cpu()) {
      EXPECT_THAT(call, fails_with("embedding: ids holds " + std::to_string(bad) +
                                   " as element 1, but weight has 4 rows"));
      EXPECT_TRUE(out.read().bytes == before.bytes);
    } else {
      allow_nan();
      call();
      EXPECT_TRUE(out.read().bytes == rows_of(table, ids).bytes);
      core::settings().check = true;
      EXPECT_THAT(call, fails_with("embedding: out has a NaN at [1, 0]"));
    }
  }
}

struct Rotation {
  bool interleaved = false;
  std::optional<std::int64_t> pairs{};  ///< By default the whole head turns.
};

class Rope : public RowTest {
 protected:
  /// There are two sequences. With no placement for the output, it works in place.
  static void check(DType dtype, std::int64_t heads, std::int64_t size, const Integers& positions,
                    const Placement& input, const std::optional<Placement>& output,
                    const Rotation& rotation = {}) {
    const std::int64_t length = std::ssize(positions) / 2;
    const HostMatrix values = random_matrix(dtype, 2 * length * heads, size, 1, 1);
    const std::int64_t pairs = rotation.pairs.value_or(size / 2);
    const std::vector<float> frequencies = nn::rope_frequencies(2 * pairs, kLlama3);
    GuardedBuffer placed_frequencies(frequencies, device());
    GuardedBuffer placed_positions(positions, device());
    const PlacedTensor x(values, device(), input);
    const auto separate = PlacedTensor::output(dtype, output ? values.rows : 0, size, device(),
                                               output.value_or(kDense));
    const PlacedTensor& out = output ? separate : x;
    nn::rope(as_heads(x, heads, length), placed_positions.view(DType::int64, {2, length}),
             placed_frequencies.view(DType::float32, {pairs}), as_heads(out, heads, length),
             rotation.interleaved ? nn::RopePairing::interleaved : nn::RopePairing::halves);
    std::vector<reference::Row> expected;
    for (std::int64_t row = 0; row < values.rows; ++row) {
      expected.push_back(reference::row::rope(values.row(row), positions[row / heads], frequencies,
                                              dtype, rotation.interleaved));
    }
    EXPECT_EQ(find_mismatches(out.read(), expected), "")
        << input.name << ", size " << size << ", pairs " << pairs << ", interleaved "
        << rotation.interleaved;
  }

  const Integers positions_{0, 1, 8193, 131071, -5, 10'000'000};
};
GRIFFIN_ON_EVERY_BACKEND(Rope);

TEST_P(Rope, MatchesFloat64AtAnyPosition) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t size : {2, 64, 72, 96}) {
      check(dtype, 5, size, positions_, kDense, kDense);
      check(dtype, 5, size, positions_, kDense, std::nullopt);
    }
  }
}

TEST_P(Rope, TurnsInterleavedPairsAndPartsOfAHead) {
  for (const DType dtype : kFloatTypes) {
    for (const bool interleaved : {false, true}) {
      for (const std::int64_t pairs : {0, 1, 10, 16, 40}) {
        check(dtype, 3, 80, positions_, kDense, kDense, {interleaved, pairs});
        check(dtype, 3, 80, positions_, kDense, std::nullopt, {interleaved, pairs});
      }
    }
  }
}

// Only in so large a call does a GPU's thread take several heads.
TEST_P(Rope, SharesAnglesAmongPartlyTurnedHeads) {
  if (device().is_cpu()) GTEST_SKIP() << "the CPU always shares them";
  check(DType::bfloat16, 1371, 256, positions_, kDense, kDense, {true, 32});
}

TEST_P(Rope, MatchesFloat64OnDrawnShapes) {
  std::mt19937 random(1);
  const auto up_to = [&](std::int64_t most) {
    return 1 + static_cast<std::int64_t>(random()) % most;
  };
  const std::vector<Placement> placements = all_placements();
  const auto any_placement = [&] { return placements[random() % placements.size()]; };
  for (int trial = 0; trial < 60; ++trial) {
    const std::int64_t granule = up_to(2) == 1 ? 1 : 8;  // Eight pairs are whole packs.
    const std::int64_t granules = up_to(128 / granule);
    const Rotation rotation{trial % 2 == 0, granule * up_to(granules)};
    Integers positions(2 * up_to(4));
    for (std::int64_t& position : positions) position = up_to(100'000);
    const Placement input = any_placement();
    std::optional<Placement> output;
    if (up_to(3) > 1) output = any_placement();
    check(kFloatTypes[trial % 3], up_to(5), 2 * granule * granules, positions, input, output,
          rotation);
  }
}

// Truncated to 32 bits, both positions would be 0.
TEST_P(Rope, TakesPositionsPastInt32) {
  GuardedBuffer x(std::vector{1.0F, 0.0F, 1.0F, 0.0F}, device());
  GuardedBuffer positions(Integers{std::int64_t{1} << 32, -(std::int64_t{1} << 33)}, device());
  GuardedBuffer frequency(std::vector{0x1p-32F}, device());
  const TensorView heads = x.view(DType::float32, {1, 1, 2, 2});
  nn::rope(heads, positions.view(DType::int64, {1, 2}), frequency.view(DType::float32, {1}), heads);
  const std::vector expected{std::cos(1.0F), std::sin(1.0F), std::cos(2.0F), -std::sin(2.0F)};
  EXPECT_THAT(x.read<float>(), testing::Pointwise(testing::FloatNear(0x1p-21F), expected));
}

TEST_P(Rope, TakesEveryView) {
  for (const Placement& placement : kOddPlacements) {
    check(DType::float16, 3, 32, positions_, placement, kDense);
    check(DType::float32, 3, 32, positions_, kDense, placement);
    check(DType::bfloat16, 3, 32, positions_, placement, std::nullopt);
  }
}

TEST_P(Rope, MatchesFloat64WithManyWorkers) {
  Integers positions(130);
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = 77 * i;
  check(DType::bfloat16, 17, 128, positions, kDense, std::nullopt);
}

TEST(RopeFrequencies, FallGeometrically) {
  EXPECT_THAT(nn::rope_frequencies(8),
              testing::Pointwise(testing::FloatEq(), {1.F, .1F, .01F, .001F}));
  EXPECT_THAT(nn::rope_frequencies(4, {.rope_type = "linear", .factor = 4}),
              testing::Pointwise(testing::FloatEq(), {.25F, .0025F}));
}

// Llama-3.2-1B's settings, by the three bands of wavelengths in which Meta defines the scaling.
TEST(RopeFrequencies, FollowLlama3Scaling) {
  const std::vector<float> frequencies = nn::rope_frequencies(64, kLlama3);
  int blended = 0;
  for (int i = 0; i < 32; ++i) {
    const double plain = std::pow(500000, -i / 32.0);
    const double wavelength = 2 * std::numbers::pi / plain;
    double expected = wavelength < 2048 ? plain : plain / 32;
    if (wavelength >= 2048 && wavelength <= 8192) {
      const double smooth = (8192 / wavelength - 1) / 3;
      expected = (1 - smooth) * plain / 32 + smooth * plain;
      ++blended;
    }
    EXPECT_NEAR(frequencies[i], expected, 3e-7 * expected) << i;
  }
  EXPECT_EQ(blended, 3);
}

/// Two sequences of three heads.
struct AppendCase {
  static constexpr std::int64_t kHeads = 3;
  DType dtype;
  std::int64_t size;
  Integers positions;
  std::int64_t length = 4;
  std::int64_t capacity = length + 5;
  HostMatrix k = random_matrix(dtype, 2 * length * kHeads, size, 1, 1);
  HostMatrix v = random_matrix(dtype, k.rows, size, 1, 2);

  [[nodiscard]] HostMatrix cache_of(const HostMatrix& source) const {
    HostMatrix cache = poison(dtype, 2 * capacity * kHeads, size);
    for (std::int64_t row = 0; row < source.rows; ++row) {
      const std::int64_t sequence = row / kHeads / length;
      if (positions[sequence] >= capacity) continue;
      const std::int64_t slot = positions[sequence] + row / kHeads % length;
      if (slot < 0 || slot >= capacity) continue;
      copy_row(source, row, cache, (sequence * capacity + slot) * kHeads + row % kHeads);
    }
    return cache;
  }

  /// With an `error`, the caches must stay as they were.
  void check(Device device, const Placement& sources, const Placement& caches,
             const std::string& error = "") const {
    const PlacedTensor placed_k(k, device, sources);
    const PlacedTensor placed_v(v, device);
    const HostMatrix empty = poison(dtype, 2 * capacity * kHeads, size);
    const PlacedTensor k_cache(empty, device);
    const PlacedTensor v_cache(empty, device, caches);
    GuardedBuffer every_other(Integers{positions[0], -7, positions[1]}, device);
    const auto call = [&] {
      nn::append_kv(as_heads(placed_k, kHeads, length), as_heads(placed_v, kHeads, length),
                    {every_other.data(), DType::int64, {2}, {2}, device},
                    as_heads(k_cache, kHeads, capacity), as_heads(v_cache, kHeads, capacity));
    };
    if (error.empty()) {
      call();
    } else {
      EXPECT_THAT(call, fails_with(error));
    }
    EXPECT_TRUE(k_cache.read().bytes == (error.empty() ? cache_of(k) : empty).bytes)
        << sources.name;
    EXPECT_TRUE(v_cache.read().bytes == (error.empty() ? cache_of(v) : empty).bytes) << caches.name;
  }
};

using AppendKv = RowTest;
GRIFFIN_ON_EVERY_BACKEND(AppendKv);

TEST_P(AppendKv, WritesItsSlotsAndNoOthers) {
  core::settings().check = true;  // The NaN in unused slots is no error.
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t size : {1, 37, 72}) {
      AppendCase{dtype, size, {5, 0}}.check(device(), kDense, kDense);
    }
  }
  AppendCase{DType::bfloat16, 64, {2, 3}, 1}.check(device(), kDense, kDense);
  AppendCase{DType::bfloat16, 64, {2, 3}, 131}.check(device(), kDense, kDense);
}

TEST_P(AppendKv, TakesEveryView) {
  for (const Placement& placement : kOddPlacements) {
    AppendCase{DType::float16, 16, {1, 4}}.check(device(), placement, kDense);
    AppendCase{DType::float32, 16, {1, 4}}.check(device(), kDense, placement);
  }
}

TEST_P(AppendKv, ASlotOutOfRangeIsAnErrorOrLeftOut) {
  for (const std::int64_t bad : Integers{-1, 6, 9, std::int64_t{1} << 32, kHuge, -kHuge - 1}) {
    const std::string error = "append_kv: positions[1] is " + std::to_string(bad) +
                              ", but 4 tokens must fit in slots 0 to 8";
    AppendCase{DType::float32, 8, {2, bad}}.check(device(), kDense, kDense,
                                                  device().is_cpu() ? error : "");
  }
}

}  // namespace
}  // namespace griffin::test
