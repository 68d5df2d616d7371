// qkv_projection and prepare_qkv, as one kernel and as plain operators.
#include <cmath>
#include <cstring>
#include <numeric>

#include "nn/elementwise/rejection_test.h"
#include "nn/fusion_test.h"
#include "nn/strided_tensor.h"

namespace griffin::test {
namespace {

struct QkvCase {
  std::vector<std::int64_t> slots;
  std::int64_t head_dim = 16;
  std::int64_t heads = 3;
  std::int64_t pairs = head_dim / 2;
  nn::RopeOptions rope{.scale = 1.25F};
  Layout layout = Layout::permuted;
  bool has_norm = true;
  bool quantize = false;
  bool has_odd_indices = false;  ///< Strided, and each of the other type.

  static constexpr std::int64_t kKvHeads = 2;
  static constexpr std::int64_t kBlocks = 3;
  static constexpr std::int64_t kBlockSize = 5;
  static constexpr std::int64_t kHidden = 72;

  [[nodiscard]] std::int64_t tokens() const { return std::ssize(slots); }
  [[nodiscard]] std::int64_t width() const { return (heads + 2 * kKvHeads) * head_dim; }
  [[nodiscard]] Dims cache_shape() const { return {kBlocks, kBlockSize, kKvHeads, head_dim}; }

  /// Turns the heads of q and k, each element with the tolerances of its pair.
  void turn(reference::Row& row, std::int64_t position, std::span<const float> frequencies,
            DType dtype) const {
    const bool interleaved = rope.pairing == nn::RopePairing::interleaved;
    for (std::int64_t head = 0; head < heads + kKvHeads; ++head) {
      reference::Value* const own = &row[head * head_dim];
      Values scaled(2 * pairs);
      for (std::int64_t i = 0; i < 2 * pairs; ++i) scaled[i] = own[i].exact * rope.scale;
      reference::Row turned =
          reference::row::rope(scaled, position, frequencies, dtype, interleaved);
      for (std::int64_t i = 0; i < 2 * pairs; ++i) {
        const std::int64_t other = interleaved ? i ^ 1 : (i + pairs) % (2 * pairs);
        turned[i].tolerance += rope.scale * std::hypot(own[i].tolerance, own[other].tolerance);
      }
      std::ranges::copy(turned, own);
    }
  }

  /// A cache has the bits of `out`, from column `first`, in the tokens' slots, and no others.
  void check_cache(const StridedTensor& cache, const HostMatrix& out, std::int64_t first) const {
    const std::int64_t bytes = kKvHeads * head_dim * element_size(out.dtype);
    std::vector expected(kBlocks * kBlockSize * bytes, std::byte{GuardedBuffer::kPoison});
    for (std::int64_t token = 0; token < out.rows; ++token) {
      if (slots[token] < 0 || slots[token] >= kBlocks * kBlockSize) continue;
      std::memcpy(&expected[slots[token] * bytes],
                  &out.bytes[(token * out.columns + first) * element_size(out.dtype)], bytes);
    }
    EXPECT_TRUE(cache.read().bytes == expected);
  }
};

/// The operands that follow the product, on a device.
struct HeadOperands {
  HeadOperands(const QkvCase& test, DType dtype, Device device)
      : test(test),
        frequencies(nn::rope_frequencies(2 * test.pairs)),
        placed_slots(test.slots, device),
        placed_positions(positions(), device),
        reversed_positions(reversed(positions()), device),
        placed_frequencies(frequencies, device),
        keys(dtype, test.cache_shape(), device, test.layout),
        values(dtype, test.cache_shape(), device) {}

  [[nodiscard]] std::vector<std::int32_t> positions() const {
    std::vector<std::int32_t> result(test.slots.size());
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = (i + 1) * 70001 % 140002 + i / 2;
    return result;
  }

  static std::vector<std::int64_t> reversed(const std::vector<std::int32_t>& values) {
    return {values.rbegin(), values.rend()};
  }

  TensorView slots() {
    if (!test.has_odd_indices) return placed_slots.view(DType::int64, {test.tokens()});
    return {placed_slots.data(), DType::int32, {test.tokens()}, {2}, keys.view().device};
  }

  std::optional<nn::Rotation> rotation() {
    if (test.pairs == 0) return std::nullopt;
    TensorView places = placed_positions.view(DType::int32, {test.tokens()});
    if (test.has_odd_indices) {
      auto* const last = static_cast<std::int64_t*>(reversed_positions.data()) + test.tokens() - 1;
      places = {last, DType::int64, places.shape, {-1}, places.device};
    }
    return nn::Rotation{places, placed_frequencies.view(DType::float32, {test.pairs}), test.rope};
  }

  /// `expected` is still to be turned.
  void check(const HostMatrix& result, std::vector<reference::Row> expected) const {
    const std::vector<std::int32_t> places = positions();
    for (std::int64_t token = 0; token < test.tokens() && test.pairs > 0; ++token)
      test.turn(expected[token], places[token], frequencies, result.dtype);
    EXPECT_EQ(reference::find_mismatches(result, expected), "");
    test.check_cache(keys, result, test.heads * test.head_dim);
    test.check_cache(values, result, (test.heads + QkvCase::kKvHeads) * test.head_dim);
  }

  const QkvCase& test;
  std::vector<float> frequencies;
  GuardedBuffer placed_slots;
  GuardedBuffer placed_positions;
  GuardedBuffer reversed_positions;
  GuardedBuffer placed_frequencies;
  StridedTensor keys;
  StridedTensor values;
};

class QkvProjection : public FusionTest {
 protected:
  static void check(const QkvCase& test, DType dtype) {
    SCOPED_TRACE(testing::Message() << to_string(dtype) << ", slot " << test.slots[0]);
    const NormedRows rows(dtype, test.tokens(), QkvCase::kHidden);
    HostMatrix weight = reference::random_weight(dtype, test.width(), QkvCase::kHidden, 1);
    const HostMatrix bias = reference::random_matrix(dtype, 1, test.width(), 0.5, 2);
    const PlacedTensor x(rows.x, device());
    const PlacedTensor norm(rows.weight, device());
    const PlacedTensor placed_bias(bias, device());
    const auto out = PlacedTensor::output(dtype, test.tokens(), test.width(), device());
    HeadOperands heads(test, dtype, device());
    nn::QkvOptions options{.rotation = heads.rotation()};
    if (test.has_norm) options.norm = nn::InputNorm{as_vector(norm), kNormEps};
    const nn::PackedWeight ready = test.quantize ? quantized(weight) : packed(weight);
    nn::qkv_projection(x.view(), ready, as_vector(placed_bias), heads.slots(), heads.keys.view(),
                       heads.values.view(), out.view(), options);
    heads.check(out.read(),
                reference::linear(test.has_norm ? rows.exact() : reference::exact_rows(rows.x),
                                  weight, &bias));
  }
};
GRIFFIN_ON_EVERY_BACKEND(QkvProjection);

TEST_P(QkvProjection, TurnsAndAppends) {
  const std::vector<QkvCase> cases{
      {.slots = {7}},
      {.slots = {14}, .head_dim = 6, .layout = Layout::transposed},
      {.slots = {0}, .head_dim = 64, .heads = 13, .layout = Layout::reversed},
      {.slots = {9}, .head_dim = 128, .heads = device().is_cpu() ? 2 : 32},
      {.slots = {1}, .pairs = 0},
      {.slots = {2}, .pairs = 4},
      {.slots = {3}, .rope = {nn::RopePairing::interleaved}},
      {.slots = {4}, .has_norm = false},
      {.slots = {5}, .head_dim = 32, .has_odd_indices = true},
      {.slots = {11, -1, 5}}};
  for (const DType dtype : types()) {
    for (QkvCase test : cases) {
      check(test, dtype);
      test.quantize = true;
      if (device().is_cuda()) check(test, dtype);
    }
  }
}

TEST_P(QkvProjection, LeavesOutATokenWhoseSlotIsOutsideTheCache) {
  for (const std::int64_t slot : {-1L, 15L, (1L << 32) + 1})
    check({.slots = {slot}}, DType::bfloat16);
}

class PrepareQkv : public BackendTest {
 protected:
  void SetUp() override { set_up_without_products(); }

  /// Without a placement for `out`, it runs in place.
  static void check(const QkvCase& test, DType dtype, const Placement* apart = nullptr,
                    const Placement& of_norm = kDense) {
    SCOPED_TRACE(testing::Message() << to_string(dtype) << ", slot " << test.slots[0] << ", "
                                    << (apart != nullptr ? apart->name : "in place"));
    const HostMatrix rows = reference::random_matrix(dtype, test.tokens(), test.width(), 3, 1);
    const HostMatrix gains[] = {reference::random_matrix(dtype, 1, test.head_dim, 1, 2),
                                reference::random_matrix(dtype, 1, test.head_dim, 1, 3)};
    const PlacedTensor x(rows, device(), kPadded);
    const PlacedTensor q_gain(gains[0], device());
    const PlacedTensor k_gain(gains[1], device(), of_norm);
    const auto other = PlacedTensor::output(dtype, test.tokens(), test.width(), device(),
                                            apart != nullptr ? *apart : kDense);
    const PlacedTensor& out = apart != nullptr ? other : x;
    HeadOperands heads(test, dtype, device());
    nn::PrepareQkvOptions options{.rotation = heads.rotation()};
    if (test.has_norm) options.norms = {as_vector(q_gain), as_vector(k_gain), kNormEps};
    nn::prepare_qkv(x.view(), heads.slots(), heads.keys.view(), heads.values.view(), out.view(),
                    options);

    std::vector<reference::Row> expected = reference::exact_rows(rows);
    for (std::int64_t token = 0; token < test.tokens() && test.has_norm; ++token) {
      const Values row = rows.row(token);
      for (std::int64_t head = 0; head < test.heads + QkvCase::kKvHeads; ++head) {
        const auto first = row.begin() + head * test.head_dim;
        const Values gain = gains[head < test.heads ? 0 : 1].row(0);
        std::ranges::copy(
            reference::row::rms_norm({first, first + test.head_dim}, gain, kNormEps, dtype),
            &expected[token][head * test.head_dim]);
      }
    }
    heads.check(out.read(), expected);
    if (apart != nullptr) {
      EXPECT_TRUE(x.read().bytes == rows.bytes);
    }
  }
};
GRIFFIN_ON_EVERY_BACKEND(PrepareQkv);

// From one lane a head to a whole warp, with lanes to spare and without, and beyond the kernel.
TEST_P(PrepareQkv, NormalisesTurnsAndAppends) {
  const std::vector<QkvCase> cases{
      {.slots = {7}},
      {.slots = {8, -1, 5, 15, (1L << 32) + 1, 14}, .head_dim = 128, .heads = 5},
      {.slots = {9, 2}, .head_dim = 96, .heads = 4, .layout = Layout::reversed},
      {.slots = {10, 2}, .head_dim = 80, .layout = Layout::padded, .has_norm = false},
      {.slots = {11}, .head_dim = 256, .heads = 0},
      {.slots = {12}, .head_dim = 512, .heads = 1},
      {.slots = {13, 0}, .head_dim = 64, .pairs = 0},
      {.slots = {6, -1, 0, 12}, .has_odd_indices = true},
      {.slots = {1, 0}, .head_dim = 6},
      {.slots = {2, 0}, .pairs = 4},
      {.slots = {3, 0}, .rope = {nn::RopePairing::interleaved}},
      {.slots = {4, 0}, .layout = Layout::transposed}};
  for (const DType dtype : kFloatTypes) {
    for (const QkvCase& test : cases) {
      check(test, dtype);
      check(test, dtype, &kDense);
    }
  }
}

TEST_P(PrepareQkv, TakesAnyStrides) {
  for (const Placement& placement : kOddPlacements) {
    check({.slots = {3, 9, 1}}, DType::bfloat16, &placement);
    check({.slots = {4, 9, 1}}, DType::bfloat16, nullptr, placement);
  }
}

// A team then takes several heads, of more than one kind. In the second case, not all take as many.
TEST_P(PrepareQkv, TakesALongPrompt) {
  if (device().is_cpu()) GTEST_SKIP() << "the CPU's plan is the same for any length";
  std::vector<std::int64_t> slots(1900);
  std::iota(slots.begin(), slots.end(), -1000);
  check({.slots = slots, .head_dim = 128, .heads = 5}, DType::bfloat16);
  check({.slots = slots, .head_dim = 96, .heads = 9}, DType::float16, &kDense);
}

using FusionArguments = RejectionTest;

TEST_F(FusionArguments, NameWhatIsWrong) {
  const TensorView x = tensor({2, 8});
  const TensorView weight = tensor({16, 8});
  const TensorView out = tensor({2, 16});
  const TensorView slots = tensor({2}, DType::int32);
  const TensorView keys = tensor({3, 5, 1, 4});
  const TensorView values = tensor({3, 5, 1, 4});
  const auto project = [&](const nn::QkvOptions& options, const TensorView& k_cache) {
    nn::qkv_projection(x, weight, {}, slots, k_cache, values, out, options);
  };
  const auto with_norm = [&](const nn::InputNorm& norm) { project({.norm = norm}, keys); };
  const auto with_rotation = [&](const nn::Rotation& rotation) {
    project({.rotation = rotation}, keys);
  };
  GRIFFIN_EXPECT_ERROR(with_norm({tensor({7})}), "norm_weight has shape [7]");
  GRIFFIN_EXPECT_ERROR(with_norm({tensor({8}, DType::float16)}), "norm_weight");
  GRIFFIN_EXPECT_ERROR(with_norm({tensor({8}), -1}), "norm_eps is -1");
  GRIFFIN_EXPECT_ERROR(with_rotation({tensor({3}, DType::int32), tensor({2})}), "positions");
  GRIFFIN_EXPECT_ERROR(with_rotation({slots, tensor({3})}), "must be [at most 2]");
  GRIFFIN_EXPECT_ERROR(project({}, tensor({3, 5, 3, 4})), "the result's 16 columns");
  GRIFFIN_EXPECT_ERROR(project({}, tensor({3, 5, 1, 8})), "v_cache has shape");
  GRIFFIN_EXPECT_ERROR(project({}, values), "v_cache starts where k_cache does");
}

TEST_F(FusionArguments, OfPrepareQkvNameWhatIsWrong) {
  const TensorView x = tensor({2, 16});
  const TensorView slots = tensor({2}, DType::int32);
  const TensorView keys = tensor({3, 5, 1, 4});
  const TensorView values = tensor({3, 5, 1, 4});
  const TensorView gain = tensor({4});
  const auto with_norms = [&](const nn::HeadNorms& norms) {
    nn::prepare_qkv(x, slots, keys, values, x, {.norms = norms});
  };
  GRIFFIN_EXPECT_ERROR(with_norms({tensor({16}), gain}), "q_norm_weight has shape [16]");
  GRIFFIN_EXPECT_ERROR(with_norms({gain, tensor({4}, DType::float16)}), "k_norm_weight");
  GRIFFIN_EXPECT_ERROR(with_norms({gain, gain, -1}), "norm_eps is -1");
  GRIFFIN_EXPECT_ERROR(with_norms({gain, {x.data, x.dtype, {4}}}), "overlap");
  GRIFFIN_EXPECT_ERROR(nn::prepare_qkv(x, slots, keys, values, tensor({2, 12})), "out has shape");
  GRIFFIN_EXPECT_ERROR(nn::prepare_qkv(gain, slots, keys, values, gain), "x has shape [4]");
}

}  // namespace
}  // namespace griffin::test
