/// Scalars: their bytes, their split, and their digits.
#include <algorithm>
#include <numeric>

#include "ec/math/fixture.h"

namespace griffin::test {
namespace {

using EcScalar = DeviceTest;
GRIFFIN_ON_EVERY_DEVICE(EcScalar);

Number to_signed(const ec::ShortScalar& a) {
  const Number value = to_number(a.words);
  return value < power_of_two(159) ? value : value - power_of_two(160);
}

Number value_of(ec::Digit digit) {
  return (2 * Number(digit.index) + 1) * (digit.negative ? -1 : 1);
}

/// Below n, as recodings need.
std::vector<Number> reduced(std::vector<Number> scalars) {
  for (Number& k : scalars) k %= kN;
  return scalars;
}

TEST_P(EcScalar, LoadsAndStoresBytesAtEveryAlignment) {
  const Number value = random_numbers(1, 1)[0];
  std::vector<BytesProbe::Input> inputs(32);
  for (int offset = 0; offset < 32; ++offset) {
    inputs[offset] = {.bytes = {}, .value = to_words(value), .offset = offset};
    std::iota(inputs[offset].bytes.begin(), inputs[offset].bytes.end(), 100);
  }
  const auto outputs = probe_device<BytesProbe>(device(), inputs);
  for (int offset = 0; offset < 32; ++offset) {
    auto bytes = inputs[offset].bytes;
    EXPECT_EQ(to_bytes({to_number(outputs[offset].loaded)}),
              Bytes(&bytes[offset], &bytes[offset + 32]));
    std::ranges::copy(to_bytes({value}), &bytes[offset]);
    EXPECT_EQ(outputs[offset].bytes, bytes);
  }
}

TEST_P(EcScalar, ComputesOnShortScalarsAndKnowsTheValidRange) {
  const std::vector<Number> values = hard_scalars() + streaky_numbers(3000, 2);
  std::vector<ScalarProbe::Input> inputs;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto later = [&](std::size_t by) { return values[(i + by) % values.size()]; };
    inputs.push_back({{to_words<5>(later(1))}, {to_words<5>(later(2))}, to_words(values[i])});
  }
  const auto outputs = probe_device<ScalarProbe>(device(), inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Number a = to_signed(inputs[i].a);
    const Number b = to_signed(inputs[i].b);
    const Number& k = values[i];
    const ScalarProbe::Output& out = outputs[i];
    SCOPED_TRACE(i);
    ASSERT_EQ(out.sum.words, to_words<5>(a + b));
    ASSERT_EQ(out.difference.words, to_words<5>(a - b));
    ASSERT_EQ(out.product.words, to_words<5>(a * b));
    ASSERT_EQ(out.half.words, to_words<5>(a >> 1));
    ASSERT_EQ(out.scaled.words, to_words<5>(k * to_number(inputs[i].a.words) >> 288));
    ASSERT_EQ(out.even.words, to_words<5>(a + mod(a, 2)));
    ASSERT_EQ(out.odd.words, to_words<5>(a + 1 - mod(a, 2)));
    ASSERT_EQ(out.is_zero, a == 0);
    ASSERT_EQ(out.is_key, k > 0 && k < kN);
    ASSERT_EQ(out.is_tweak, k < kN);
  }
}

/// The split is longest where k·a/n and k·b/n, for the lattice's a and b, are nearly whole.
std::vector<Number> scalars_near_the_lattice() {
  std::vector<Number> scalars;
  const Number a("0x3086d221a7d46bcde86c90e49284eb15");
  const Number b("0xe4437ed6010e88286f547fa90abfe4c3");
  for (const Number& noise : random_numbers(200, 3)) {
    for (const Number& factor : {a, b}) {
      for (const int step : {-1, 0, 1, 2})
        scalars.push_back(mod(noise % factor * kN / factor + step, kN));
    }
  }
  return scalars;
}

TEST_P(EcScalar, SplitsIntoTwoShortOddHalves) {
  const std::vector<Number> scalars = hard_scalars() + scalars_near_the_lattice() +
                                      random_numbers(5000, 4) + streaky_numbers(5000, 5);
  std::vector<ScalarProbe::Input> inputs;
  for (const Number& k : scalars) inputs.push_back({{}, {}, to_words(k)});
  const auto outputs = probe_device<ScalarProbe>(device(), inputs);
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    SCOPED_TRACE(scalars[i].get_str(16));
    const Number first = to_signed(outputs[i].split[0]);
    const Number second = to_signed(outputs[i].split[1]);
    ASSERT_EQ(mod(first + second * kLambda, kN), mod(scalars[i], kN));
    ASSERT_EQ(mod(first * second, 2), 1);
    ASSERT_LT(std::max<Number>(abs(first), abs(second)), power_of_two(128) * 13 / 10);
  }
}

/// Follows the steps on numbers instead of points.
void expect_spelling(const RecodingProbe::Input& in, const RecodingProbe::Output& out) {
  std::array<Number, 2> halves;
  for (int i = out.size - 1; i >= 0; --i) {
    const ec::Step& step = out.steps[i];
    ASSERT_LT(step.digit.index, in.windows.multiples());
    halves[step.times_lambda ? 1 : 0] += value_of(step.digit);
    for (Number& half : halves) half <<= step.doublings;
  }
  ASSERT_EQ(out.steps[0].doublings, 0);  // It ends on an addition.
  ASSERT_EQ(mod(halves[0] + halves[1] * kLambda, kN), to_number(in.k));
  ASSERT_EQ(halves[1] != 0, in.windows.glv);
}

std::vector<RecodingProbe::Input> recoding_inputs(ec::SignedWindows windows, bool wnaf) {
  static const std::vector<Number> scalars =
      reduced(hard_scalars() + random_numbers(100, 6) + streaky_numbers(100, 7));
  std::vector<RecodingProbe::Input> inputs;
  for (const Number& k : scalars) inputs.push_back({to_words(k), windows, wnaf});
  return inputs;
}

TEST_P(EcScalar, RecodesRegularlyInTheSameStepsForAll) {
  const auto shape_of = [](const RecodingProbe::Output& out) {
    std::vector<int> shape(out.size);
    for (int i = 0; i < out.size; ++i) {
      shape[i] = 2 * out.steps[i].doublings + (out.steps[i].times_lambda ? 1 : 0);
    }
    return shape;
  };
  for (int variant = 0; variant < 2 * ec::kWidestPointWindow; ++variant) {
    const auto inputs = recoding_inputs({variant % 2 == 0, variant / 2 + 1}, false);
    const auto outputs = probe_device<RecodingProbe>(device(), inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_NO_FATAL_FAILURE(expect_spelling(inputs[i], outputs[i])) << variant << ", row " << i;
      ASSERT_EQ(shape_of(outputs[i]), shape_of(outputs[0]));
    }
  }
}

TEST_P(EcScalar, RecodesToAWnafWhoseDigitsAreFarApart) {
  for (int window = 1; window <= ec::kWidestPointWindow; ++window) {
    const auto inputs = recoding_inputs({true, window}, true);
    const auto outputs = probe_device<RecodingProbe>(device(), inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_NO_FATAL_FAILURE(expect_spelling(inputs[i], outputs[i])) << window << ", row " << i;
      int position = 0;
      std::array<int, 2> next_free{};
      for (const ec::Step& step : std::span(outputs[i].steps).first(outputs[i].size)) {
        position += step.doublings;
        int& free = next_free[step.times_lambda ? 1 : 0];
        ASSERT_GE(position, free);
        free = position + window + 1;
      }
      ASSERT_LE(position, ec::kHalfBits);
    }
  }
}

/// The windows whose entry is equal or opposite to the sum of those below, after checking that all
/// of them add up to k.
std::vector<int> follow_windows(const Number& k, const ec::WindowLayout& layout,
                                const WindowsProbe::Output& digits) {
  std::vector<int> collisions;
  Number sum = 0;
  for (int i = 0; i < layout.count(); ++i) {
    EXPECT_GE(digits[i].index, layout.first_entry(i));
    EXPECT_LT(digits[i].index, layout.first_entry(i + 1));
    const Number term = value_of({digits[i].index - layout.first_entry(i), digits[i].negative})
                        << layout.first_bit(i);
    if ((sum - term) % kN == 0 || (sum + term) % kN == 0) collisions.push_back(i);
    sum += term;
  }
  EXPECT_EQ(mod(sum, kN), k);
  return collisions;
}

TEST_P(EcScalar, HasWindowDigitsThatCollideOnlyAtTheTopAndOnlyForThreeScalars) {
  for (int window = ec::kNarrowestWindow; window <= ec::kWidestWindow; ++window) {
    const ec::WindowLayout layout(window);
    const std::vector<Number> scalars =
        reduced(hard_scalars() + hard_scalars_for_window(window) + random_numbers(50, window));
    std::vector<WindowsProbe::Input> inputs;
    for (const Number& k : scalars) inputs.push_back({to_words(k), window});
    const auto outputs = probe_device<WindowsProbe>(device(), inputs);

    const Number doubling = top_doubling_scalar(window);
    for (std::size_t i = 0; i < scalars.size() && !HasFailure(); ++i) {
      const Number& k = scalars[i];
      const bool collides = k == 0 || k == doubling || k == kN - doubling;
      EXPECT_EQ(follow_windows(k, layout, outputs[i]),
                collides ? std::vector{layout.count() - 1} : std::vector<int>{})
          << "window " << window << ", k = " << k.get_str(16);
    }
  }
}

TEST(EcWindowLayout, TilesTheScalarAndTheTable) {
  for (int window = ec::kNarrowestWindow; window <= ec::kWidestWindow; ++window) {
    const ec::WindowLayout layout(window);
    int bits = 0;
    std::int64_t entries = 0;
    for (int i = 0; i < layout.count(); ++i) {
      EXPECT_LE(layout.width(i), window);
      EXPECT_EQ(layout.first_bit(i), bits);
      EXPECT_EQ(layout.first_entry(i), entries);
      bits += layout.width(i);
      entries += std::int64_t{1} << (layout.width(i) - 1);
    }
    EXPECT_EQ(bits, ec::kScalarBits);
    EXPECT_EQ(layout.entries(), entries);
  }
}

}  // namespace
}  // namespace griffin::test
