#include "ec/math/fixture.h"

namespace griffin::test {
namespace {

using EcField = FieldTest;
GRIFFIN_ON_EVERY_FIELD(EcField);

const Number kTop = power_of_two(256);
const Number kFold = kTop - kP;

/// Around every place where a carry or a fold can start or stop, including [p, 2^256).
std::vector<Number> edge_values() {
  std::vector<Number> centres{0, kFold, 2 * kFold, kP / 2, kP - kFold, kP, kP + 977, kTop / 2};
  for (int bit = 32; bit < 256; bit += 32) {
    centres.push_back(power_of_two(bit));
    centres.emplace_back(kTop - power_of_two(bit));
    if (bit % 64 == 0) centres.emplace_back(power_of_two(bit) - kFold);
  }
  std::vector<Number> values;
  for (const Number& centre : centres) {
    for (const int step : {-1, 0, 1}) values.push_back(mod(centre + step, kTop));
  }
  return values;
}

Number power_mod_p(const Number& base, const Number& exponent) {
  Number power;
  mpz_powm(power.get_mpz_t(), base.get_mpz_t(), exponent.get_mpz_t(), kP.get_mpz_t());
  return power;
}

void expect_arithmetic(const FieldProbe::Input& in, const FieldProbe::Output& out) {
  const Number a = to_number(in.a);
  const Number b = to_number(in.b);
  const Number c = to_number(in.c);
  const Number d = to_number(in.d);
  const auto expect = [&](const char* name, const Uint256& found, const Number& wanted) {
    EXPECT_EQ(to_number(found), mod(wanted, kP))
        << name << " of " << a.get_str(16) << ", " << b.get_str(16) << ", " << c.get_str(16) << ", "
        << d.get_str(16);
  };
  expect("canonical", out.same, a);
  expect("negation", out.negation, -a);
  expect("half", out.half, a * ((kP + 1) / 2));
  expect("square", out.square, a * a);
  expect("sum", out.sum, a + b);
  expect("difference", out.difference, a - b);
  expect("product", out.product, a * b);
  expect("difference_of_products", out.difference_of_products, a * b - c * d);
  expect("select", out.selected, c % 2 == 1 ? a : b);
  expect("negate_if", out.negated_if, b % 2 == 1 ? Number(-a) : a);
  EXPECT_EQ(out.is_zero, a % kP == 0) << a.get_str(16);
}

void expect_arithmetic(const std::vector<FieldProbe::Input>& inputs,
                       const std::vector<FieldProbe::Output>& outputs) {
  for (std::size_t i = 0; i < inputs.size() && !testing::Test::HasFailure(); ++i) {
    expect_arithmetic(inputs[i], outputs[i]);
  }
}

TEST_P(EcField, IsExactOnEveryPairOfEdgeValues) {
  const std::vector<Number> edges = edge_values();
  std::vector<FieldProbe::Input> inputs;
  for (const Number& a : edges) {
    for (const Number& b : edges) {
      inputs.push_back({to_words(a), to_words(b), to_words(b), to_words(a)});
      inputs.push_back({to_words(a), to_words(1), to_words(b), to_words(1)});
      inputs.push_back({{}, to_words(b), to_words(a), to_words(b)});
      inputs.push_back({to_words(a), to_words(b), to_words(-1), to_words(-1)});
    }
  }
  expect_arithmetic(inputs, probe<FieldProbe>(inputs));
}

TEST_P(EcField, IsExactOnRandomAndStreakyValues) {
  const std::vector<Number> values = random_numbers(2000, 1) + streaky_numbers(20'000, 2);
  std::vector<FieldProbe::Input> inputs;
  for (std::size_t i = 3; i < values.size(); ++i) {
    inputs.push_back({to_words(values[i]), to_words(values[i - 1]), to_words(values[i - 2]),
                      to_words(values[i - 3])});
  }
  expect_arithmetic(inputs, probe<FieldProbe>(inputs));
}

// The last fold of a reduction ripples or wraps only if the result lies just past a limb's
// boundary, which random operands never hit. So choose the result, and solve for an operand.
TEST_P(EcField, DropsNoCarryOfAReduction) {
  std::vector<Number> results = edge_values();
  for (int bit = 33; bit < 68; ++bit) {
    for (const int boundary : {96, 128, 192, 256}) {
      results.push_back(mod(power_of_two(boundary) + power_of_two(bit) - 1, kP));
    }
  }
  std::vector<FieldProbe::Input> inputs;
  for (const Number& a : random_numbers(10, 3) + std::vector<Number>{kP - 2, kTop - 1}) {
    for (const Number& result : results) {
      const Uint256 b = to_words(mod(result * inverse_mod_p(a), kP));
      const Uint256 less_square = to_words(mod((a * a - result) * inverse_mod_p(a), kP));
      inputs.push_back({to_words(a), b, {}, {}});
      inputs.push_back({to_words(a), to_words(a), to_words(a), less_square});
    }
  }
  for (const Number& result : results) {
    const Number root = power_mod_p(result, (kP + 1) / 4);
    inputs.push_back({to_words(root), {}, {}, {}});
    inputs.push_back({to_words(kP - root), {}, {}, {}});
  }
  expect_arithmetic(inputs, probe<FieldProbe>(inputs));
}

TEST_P(EcField, InvertsEveryWayAndTakesRoots) {
  std::vector<Number> values = edge_values() + random_numbers(300, 4) + streaky_numbers(600, 5);
  for (int bit = 0; bit < 256; ++bit) values.push_back(power_of_two(bit));
  for (const Number& edge : edge_values()) values.push_back(inverse_mod_p(edge));
  std::vector<Uint256> inputs;
  for (const Number& value : values) inputs.push_back(to_words(value));

  const std::vector<PowerProbe::Output> outputs = probe<PowerProbe>(inputs);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Number& a = values[i];
    ASSERT_EQ(to_number(outputs[i].by_fermat), inverse_mod_p(a)) << a.get_str(16);
    ASSERT_EQ(to_number(outputs[i].by_safegcd), inverse_mod_p(a)) << a.get_str(16);
    ASSERT_EQ(outputs[i].by_early_safegcd, outputs[i].by_safegcd) << a.get_str(16);
    const Number root = to_number(outputs[i].root);
    const int sign = mpz_legendre(a.get_mpz_t(), kP.get_mpz_t());
    ASSERT_EQ(mod(root * root, kP), mod(sign * a, kP)) << a.get_str(16);
  }
}

}  // namespace
}  // namespace griffin::test
