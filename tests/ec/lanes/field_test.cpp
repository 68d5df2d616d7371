/// The lanes' field against GMP, from limbs in any form that the formulas can leave.
#include <random>

#include "ec/lanes/probe.h"
#include "ec/math/fixture.h"

namespace griffin::test {
namespace {

using ec::cpu::lanes::ProbeRow;
using ec::cpu::lanes::SignedLimbs;

constexpr std::int64_t kRadix = std::int64_t{1} << 52;

Number number_of(const SignedLimbs& limbs) {
  Number value;
  for (int i = 0; i < 5; ++i) value += Number(limbs[i]) << 52 * i;
  return value;
}

SignedLimbs limbs_of(const Number& value) {
  SignedLimbs limbs;
  for (int i = 0; i < 5; ++i) {
    const Number rest = value >> 52 * i;
    limbs[i] = (i < 4 ? mod(rest, kRadix) : rest).get_si();
  }
  return limbs;
}

/// Around every place where a carry or a fold can start or stop, and multiples of p.
std::vector<Number> lanes_edges() {
  const Number top = power_of_two(256);
  std::vector<Number> centres{0, top - kP, kP / 2, kP, top, 2 * kP, -kP, -top, 1000 * kP};
  for (int bit = 52; bit < 256; bit += 52) {
    centres = centres + std::vector<Number>{power_of_two(bit), top - power_of_two(bit)};
  }
  std::vector<Number> values;
  for (const Number& centre : centres) {
    for (const int step : {-1, 0, 1}) values.emplace_back(centre + step);
  }
  return values;
}

void expect_lane(const ProbeRow& row) {
  const Number a = number_of(row.a);
  const Number b = number_of(row.b);
  const auto expect = [&](const char* name, const ec::Uint256& found, const Number& wanted) {
    EXPECT_EQ(to_number(found), mod(wanted, kP))
        << name << " of " << testing::PrintToString(std::array{row.a, row.b, row.c, row.d});
  };
  const Number half = a * ((kP + 1) / 2);
  const bool even = row.c[0] % 2 == 0;
  expect("canonical", row.same, a);
  expect("reloading", row.reloaded, a * b);
  expect("negation", row.negation, -a);
  expect("half", row.half, half);
  expect("square", row.square, a * a);
  expect("sum", row.sum, half + b);
  expect("difference", row.difference, half - b);
  expect("product", row.product, a * b);
  expect("difference_of_products", row.difference_of_products,
         a * b - number_of(row.c) * number_of(row.d));
  expect("select", row.selected, even ? a : b);
  expect("negate_if", row.negated_if, even ? Number(-a) : a);
  EXPECT_EQ(row.is_zero, a % kP == 0) << a.get_str(16);
  for (const std::int64_t limb : row.product_limbs) EXPECT_TRUE(limb >= 0 && limb < 12 * kRadix);
}

class EcLanesField : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "ifma" && ec::cpu::lanes::kernels() == nullptr) GTEST_SKIP() << "no IFMA";
  }

  /// Each pair is a and b, and the pair after it c and d.
  static void check(const std::vector<std::array<SignedLimbs, 2>>& pairs) {
    auto* probe = ec::cpu::lanes::twin::probe;
#ifdef __x86_64__
    if (GetParam() == "ifma") probe = ec::cpu::lanes::ifma::probe;
#endif
    for (std::size_t next = 0; next < pairs.size() && !HasFailure();) {
      ec::cpu::lanes::ProbePack pack{};
      for (ProbeRow& row : pack) {
        std::tie(row.a, row.b) = std::tuple_cat(pairs[next++ % pairs.size()]);
        std::tie(row.c, row.d) = std::tuple_cat(pairs[next % pairs.size()]);
      }
      probe(pack);
      for (const ProbeRow& row : pack) expect_lane(row);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, EcLanesField, testing::Values("twin", "ifma"),
                         [](const auto& info) { return info.param; });

TEST_P(EcLanesField, IsExactOnEveryPairOfEdgeValues) {
  std::vector<std::array<SignedLimbs, 2>> pairs;
  const std::vector<Number> edges = lanes_edges();
  for (const Number& a : edges) {
    for (const Number& b : edges) pairs.push_back({limbs_of(a), limbs_of(b)});
  }
  check(pairs);
}

TEST_P(EcLanesField, IsExactOnLimbsUpToTheirBounds) {
  constexpr std::int64_t kBound = 120 * kRadix;
  constexpr std::array<std::int64_t, 8> kLimbs{-kBound,    -kRadix,         -1,    0, 1,
                                               kRadix - 1, kRadix / 16 - 1, kBound};
  std::mt19937_64 random(1);
  std::vector<std::array<SignedLimbs, 2>> pairs(3000);
  for (auto& pair : pairs) {
    for (SignedLimbs& limbs : pair) {
      for (std::int64_t& limb : limbs) {
        limb = random() % 4 == 0 ? std::uniform_int_distribution(-kBound, kBound)(random)
                                 : kLimbs[random() % kLimbs.size()];
      }
    }
  }
  check(pairs);
}

// Random products never come near an edge. So choose the result, and solve for an operand.
TEST_P(EcLanesField, IsExactOnStreakyValuesAndEdgeResults) {
  std::vector<std::array<SignedLimbs, 2>> pairs;
  const std::vector<Number> values = streaky_numbers(2000, 2);
  for (std::size_t i = 1; i < values.size(); ++i) {
    pairs.push_back({limbs_of(values[i - 1]), limbs_of(values[i])});
  }
  for (const Number& a : random_numbers(10, 3)) {
    for (const Number& result : lanes_edges()) {
      pairs.push_back({limbs_of(a), limbs_of(mod(result * inverse_mod_p(a), kP))});
    }
  }
  check(pairs);
}

}  // namespace
}  // namespace griffin::test
