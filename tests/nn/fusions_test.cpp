// The options and operators that a product of one row does within its kernel on Hopper, and that
// are composed of plain operators elsewhere.
#include <cmath>
#include <cstring>

#include "nn/elementwise/rejection_test.h"
#include "nn/elementwise/table.h"
#include "nn/strided_tensor.h"
#include "testing/layer.h"

namespace griffin::test {
namespace {

constexpr float kNormEps = 0.25F;  // Large enough to show.

/// Rows that are far from normalised, and a norm's weights.
struct NormedRows {
  HostMatrix x;
  HostMatrix weight;

  NormedRows(DType dtype, std::int64_t tokens, std::int64_t width, double deviation = 3)
      : x(reference::random_matrix(dtype, tokens, width, deviation, 11)),
        weight(reference::random_matrix(dtype, 1, width, 1, 12)) {}

  [[nodiscard]] std::vector<reference::Row> exact() const {
    std::vector<reference::Row> rows(x.rows);
    for (std::int64_t i = 0; i < x.rows; ++i)
      rows[i] = reference::row::rms_norm(x.row(i), weight.row(0), kNormEps, x.dtype);
    return rows;
  }
};

class Fusions : public BackendTest {
 protected:
  /// The CPU has no fused kernel, and runs the same operators in every type.
  static std::vector<DType> types() {
    if (device().is_cpu()) return {DType::float32};
    return {kFloatTypes.begin(), kFloatTypes.end()};
  }

  static nn::PackedWeight packed(const HostMatrix& weight) {
    const PlacedTensor placed(weight, device());
    const nn::PackedWeight result(placed.view());
    synchronize(device());
    return result;
  }

  /// Replaces `weight` by random int4 values, which its type holds exactly.
  static nn::PackedWeight quantized(HostMatrix& weight) {
    const Dims shape{weight.rows, weight.columns};
    const HostMatrix bits = reference::random_matrix(DType::float32, shape[0], shape[1], 1, 4);
    std::vector<std::byte> codes(shape[0] * shape[1]);
    for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = bits.bytes[4 * i + 1] & std::byte{15};
    const float scale = 0x1p-6F;
    const nn::PackedWeight result = nn::PackedWeight::from_quantized(
        {nn::Scheme::int4,
         nn::kWholeRow,
         {codes.data(), DType::uint8, shape},
         {&scale, DType::float32, {shape[0], 1}, {0, 0}, Device::cpu()}},
        weight.dtype, device());
    const PlacedTensor values(weight, device());
    nn::dequantize(result, values.view());
    weight = values.read();
    return result;
  }

  static void check_linear(const NormedRows& rows, std::int64_t outputs, bool quantize = false) {
    const DType dtype = rows.x.dtype;
    const std::int64_t tokens = rows.x.rows;
    const std::int64_t width = rows.x.columns;
    SCOPED_TRACE(testing::Message()
                 << to_string(dtype) << ' ' << tokens << 'x' << width << 'x' << outputs);
    HostMatrix weight = reference::random_weight(dtype, outputs, width, 1);
    const HostMatrix bias = reference::random_matrix(dtype, 1, outputs, 0.5, 2);
    const HostMatrix residual = reference::random_matrix(dtype, tokens, outputs, 1, 3);
    const PlacedTensor x(rows.x, device());
    const PlacedTensor norm(rows.weight, device(), kOddPlacements[outputs % 4]);
    const PlacedTensor placed_bias(bias, device());
    const PlacedTensor out(residual, device());
    Buffer workspace(nn::input_norm_workspace_size(tokens, width, dtype) +
                         nn::linear_workspace_size(tokens, width, outputs, dtype, device()),
                     device());
    const nn::PackedWeight ready = quantize ? quantized(weight) : packed(weight);
    nn::linear(x.view(), ready, as_vector(placed_bias), out.view(),
               {nn::Activation::silu, out.view(), nn::InputNorm{as_vector(norm), kNormEps}},
               workspace);
    const auto activated = reference::activated(reference::linear(rows.exact(), weight, &bias),
                                                reference::row::silu, dtype);
    EXPECT_EQ(reference::find_mismatches(out.read(), reference::plus(activated, residual)), "");
  }
};
GRIFFIN_ON_EVERY_BACKEND(Fusions);

TEST_P(Fusions, LinearNormalisesItsInput) {
  for (const DType dtype : types()) {
    check_linear({dtype, 1, 8}, 2);
    check_linear({dtype, 1, 72}, 7);
    check_linear({dtype, 3, 72}, 10);
    if (device().is_cpu() || dtype == DType::float32) continue;
    // Both heights of Hopper's tile, and from one warp to several rounds of them all.
    check_linear({dtype, 1, 264}, 4112);
    check_linear({dtype, 1, 1544}, 1064);
    check_linear({dtype, 1, 4096}, 24);
    check_linear({dtype, 1, 4104}, 532);
    for (const std::int64_t width : {8, 4104, 14344}) check_linear({dtype, 1, width}, 37, true);
    check_linear({dtype, 1, 16384}, 30);
    check_linear({dtype, 1, 16392}, 8);  // Too long for it.
  }
}

TEST_P(Fusions, NormTakesInputsNearTheLimitOfFloat16) {
  check_linear({DType::float16, 1, 264, 15000}, 16);
}

TEST_P(Fusions, SwigluMlpIsAWholeBlockInPlace) {
  for (const DType dtype : types()) {
    for (const auto& [tokens, wide] : {std::pair{1, 136}, {1, 6}, {3, 40}, {40, 40}}) {
      const reference::Mlp mlp(dtype, tokens, 72, wide);
      const NormedRows rows(dtype, tokens, 72);
      const PlacedTensor x(rows.x, device());
      const PlacedTensor norm(rows.weight, device());
      const std::array weights{packed(mlp.gate), packed(mlp.up), packed(mlp.down)};
      nn::swiglu_mlp(x.view(), weights[0], weights[1], weights[2], x.view(),
                     {x.view(), nn::InputNorm{as_vector(norm), kNormEps}}, {}, {});
      EXPECT_EQ(
          reference::find_mismatches(x.read(), reference::plus(mlp.result(rows.exact()), rows.x)),
          "");
    }
  }
}

struct QkvCase {
  std::vector<std::int64_t> slots;
  std::int64_t head_dim = 16;
  std::int64_t heads = 3;
  std::int64_t pairs = head_dim / 2;
  nn::RopeOptions rope{.scale = 1.25F};
  Layout layout = Layout::permuted;
  bool has_norm = true;
  bool quantize = false;

  static constexpr std::int64_t kKvHeads = 2;
  static constexpr std::int64_t kBlocks = 3;
  static constexpr std::int64_t kBlockSize = 5;
  static constexpr std::int64_t kHidden = 72;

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

class QkvProjection : public Fusions {
 protected:
  static void check(const QkvCase& test, DType dtype) {
    const std::int64_t tokens = std::ssize(test.slots);
    const std::int64_t width = (test.heads + 2 * QkvCase::kKvHeads) * test.head_dim;
    SCOPED_TRACE(testing::Message() << to_string(dtype) << ", slot " << test.slots[0]);
    const NormedRows rows(dtype, tokens, QkvCase::kHidden);
    HostMatrix weight = reference::random_weight(dtype, width, QkvCase::kHidden, 1);
    const HostMatrix bias = reference::random_matrix(dtype, 1, width, 0.5, 2);
    const std::vector<std::int32_t> positions{70001, 0, 5};
    const std::vector<float> frequencies = nn::rope_frequencies(2 * test.pairs);

    const PlacedTensor x(rows.x, device());
    const PlacedTensor norm(rows.weight, device());
    const PlacedTensor placed_bias(bias, device());
    const auto out = PlacedTensor::output(dtype, tokens, width, device());
    GuardedBuffer slots(test.slots, device());
    GuardedBuffer placed_positions(positions, device());
    GuardedBuffer placed_frequencies(frequencies, device());
    const Dims cache{QkvCase::kBlocks, QkvCase::kBlockSize, QkvCase::kKvHeads, test.head_dim};
    const StridedTensor keys(dtype, cache, device(), test.layout);
    const StridedTensor values(dtype, cache, device());
    nn::QkvOptions options;
    if (test.has_norm) options.norm = nn::InputNorm{as_vector(norm), kNormEps};
    if (test.pairs > 0) {
      options.rotation =
          nn::Rotation{placed_positions.view(DType::int32, {tokens}),
                       placed_frequencies.view(DType::float32, {test.pairs}), test.rope};
    }
    const nn::PackedWeight ready = test.quantize ? quantized(weight) : packed(weight);
    nn::qkv_projection(x.view(), ready, as_vector(placed_bias), slots.view(DType::int64, {tokens}),
                       keys.view(), values.view(), out.view(), options);

    auto expected = reference::linear(test.has_norm ? rows.exact() : reference::exact_rows(rows.x),
                                      weight, &bias);
    for (std::int64_t token = 0; token < tokens && test.pairs > 0; ++token)
      test.turn(expected[token], positions[token], frequencies, dtype);
    const HostMatrix result = out.read();
    EXPECT_EQ(reference::find_mismatches(result, expected), "");
    test.check_cache(keys, result, test.heads * test.head_dim);
    test.check_cache(values, result, (test.heads + QkvCase::kKvHeads) * test.head_dim);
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
  GRIFFIN_EXPECT_ERROR(project({}, tensor({3, 5, 3, 4})), "the weight's 16 rows");
  GRIFFIN_EXPECT_ERROR(project({}, tensor({3, 5, 1, 8})), "v_cache has shape");
  GRIFFIN_EXPECT_ERROR(project({}, values), "v_cache starts where k_cache does");
}

}  // namespace
}  // namespace griffin::test
