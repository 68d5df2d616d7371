/// Point formulas and multiplications. Points are made from known multiples of G, so that
/// libsecp256k1 can say what each result must be.
#include <numeric>

#include "ec/math/fixture.h"
#include "ec/support/oracle.h"

namespace griffin::test {
namespace {

using Method = MultiplyProbe::Method;

using EcGroup = FieldTest;
GRIFFIN_ON_EVERY_FIELD(EcGroup);

/// x and y, or two zeros for infinity.
using Point = std::pair<Number, Number>;

const Point kInfinity{0, 0};

Point times_generator(const Number& k) {
  const Bytes bytes = points_of({mod(k, kN)}, ec::Format::uncompressed);
  Point point;
  mpz_import(point.first.get_mpz_t(), 32, 1, 1, 1, 0, &bytes[1]);
  mpz_import(point.second.get_mpz_t(), 32, 1, 1, 1, 0, &bytes[33]);
  return point;
}

Point divide(const Uint256& x, const Uint256& y, const Number& zz, const Number& zzz) {
  return {to_number(x) * inverse_mod_p(zz) % kP, to_number(y) * inverse_mod_p(zzz) % kP};
}

Point to_point(const Pair& affine) { return divide(affine[0], affine[1], 1, 1); }

Point to_point(const Triple& jacobian) {
  const Number z = to_number(jacobian[2]);
  return divide(jacobian[0], jacobian[1], z * z, z * z * z);
}

Pair to_pair(const Point& a) { return {to_words(a.first), to_words(a.second)}; }

GroupProbe::Input make_input(const Point& a, const Number& z, const Point& b) {
  const auto residue = [](const Number& value) { return to_words(mod(value, kP)); };
  return {{residue(a.first * z * z), residue(a.second * z * z * z), to_words(z)},
          to_pair(a),
          to_pair(b),
          residue((b.second - a.second) * inverse_mod_p(b.first - a.first))};
}

TEST_P(EcGroup, AddsAndDoublesDistinctPoints) {
  // λ·P has the y of P, so their chord is level.
  const std::vector<Number> as = std::vector<Number>{1, 1, 153, kN - 1} + random_numbers(200, 1);
  const std::vector<Number> bs = std::vector<Number>{2, kLambda, 122, 2} + random_numbers(200, 2);
  const std::vector<Number> zs =
      std::vector<Number>{1, kP - 1, kP + 1, 2} + streaky_numbers(200, 3);
  std::vector<GroupProbe::Input> inputs;
  for (std::size_t i = 0; i < as.size(); ++i) {
    const Number z = zs[i] == 0 ? Number(1) : zs[i];
    inputs.push_back(make_input(times_generator(as[i]), z, times_generator(bs[i])));
  }
  const std::vector<GroupProbe::Output> outputs = probe<GroupProbe>(inputs);
  for (std::size_t i = 0; i < as.size(); ++i) {
    SCOPED_TRACE(i);
    const GroupProbe::Output& out = outputs[i];
    ASSERT_EQ(to_point(out.normalized), times_generator(as[i]));
    ASSERT_EQ(to_point(out.doubled), times_generator(2 * as[i]));
    ASSERT_THAT((std::vector{to_point(out.distinct_sum), to_point(out.any_sum),
                             to_point(out.branched_sum), to_point(out.along)}),
                testing::Each(times_generator(as[i] + bs[i])));
  }
}

TEST_P(EcGroup, FlagsEqualOppositeAndInfinitePointsByAZeroDenominator) {
  const Number k = random_numbers(1, 4)[0];
  const Number z = random_numbers(1, 5)[0];
  const Point a = times_generator(k);
  GroupProbe::Input infinite = make_input(a, z, a);
  infinite.jacobian_a[2] = to_words(kP);  // The other spelling of zero.
  const std::vector<GroupProbe::Output> outputs = probe<GroupProbe>(
      {make_input(a, z, a), make_input(a, z, times_generator(-k)), make_input(a, 0, a), infinite});

  const std::vector<Point> sums{times_generator(2 * k), kInfinity, a, a};
  for (std::size_t i = 0; i < sums.size(); ++i) {
    SCOPED_TRACE(i);
    const GroupProbe::Output& out = outputs[i];
    EXPECT_EQ(out.distinct_sum[2], Uint256{});
    EXPECT_EQ(to_point(out.any_sum), sums[i]);
    EXPECT_EQ(to_point(out.branched_sum), sums[i]);
  }
  EXPECT_EQ(to_point(outputs[3].doubled), kInfinity);
}

XyzzSumProbe::Input make_terms(const std::vector<Number>& logarithms, const Number& prefix) {
  XyzzSumProbe::Input input{{}, static_cast<int>(logarithms.size()), to_words(prefix)};
  for (int i = 0; i < input.count; ++i) input.terms[i] = to_pair(times_generator(logarithms[i]));
  return input;
}

TEST_P(EcGroup, SumsTermsAroundOneInversion) {
  std::vector<XyzzSumProbe::Input> inputs;
  std::vector<Point> sums;
  for (int seed = 0; seed < 60; ++seed) {
    const std::vector<Number> logarithms = random_numbers(3 + seed % 4, 100 + seed);
    inputs.push_back(make_terms(logarithms, seed == 0 ? Number(1) : logarithms[0]));
    sums.push_back(
        times_generator(std::accumulate(logarithms.begin(), logarithms.end(), Number(0))));
  }
  const std::vector<XyzzSumProbe::Output> outputs = probe<XyzzSumProbe>(inputs);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    ASSERT_EQ(to_point(outputs[i].sum), sums[i]) << i;
    ASSERT_EQ(to_point(outputs[i].whole_sum), sums[i]) << i;
  }
}

TEST_P(EcGroup, FlagsASumOfTermsWhereverTwoCollide) {
  std::vector<XyzzSumProbe::Input> inputs;
  for (int place = 1; place < 6; ++place) {
    for (const int sign : {1, -1}) {
      std::vector<Number> logarithms = random_numbers(6, place);
      logarithms[place] =
          sign * std::accumulate(logarithms.begin(), logarithms.begin() + place, Number(0));
      inputs.push_back(make_terms(logarithms, 7));
    }
  }
  for (const XyzzSumProbe::Output& out : probe<XyzzSumProbe>(inputs)) {
    EXPECT_EQ(out.denominator, Uint256{});
  }
}

std::vector<std::pair<Method, ec::SignedWindows>> every_recoding() {
  std::vector<std::pair<Method, ec::SignedWindows>> recodings{
      {Method::bit_by_bit, {}}, {Method::complete, {true, 4}}, {Method::complete, {true, 5}}};
  for (int window = 1; window <= ec::kWidestPointWindow; ++window) {
    recodings.push_back({Method::regular, {false, window}});
    recodings.push_back({Method::regular, {true, window}});
    recodings.push_back({Method::wnaf, {true, window}});
  }
  return recodings;
}

TEST_P(EcGroup, MultipliesByEveryWindowOrFlagsTheRow) {
  const std::vector<Number> special{0,      1,      2,       30,           62,
                                    kN - 1, kN - 2, kLambda, kN - kLambda, mod(2 * kLambda, kN)};
  const std::vector<Number> scalars = special + random_numbers(20, 6);
  const std::vector<Number> logarithms = random_numbers(static_cast<int>(scalars.size()), 7);
  const auto recodings = every_recoding();
  std::vector<MultiplyProbe::Input> inputs;
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    const auto [x, y] = times_generator(logarithms[i]);
    for (const auto& [method, windows] : recodings) {
      inputs.push_back({to_words(x), to_words(y), to_words(scalars[i]), windows, method});
    }
  }

  const std::vector<Triple> outputs = probe<MultiplyProbe>(inputs);
  int flagged = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::size_t row = i / recodings.size();
    const Point product = times_generator(scalars[row] * logarithms[row]);
    const bool may_flag = row < special.size() && inputs[i].method <= Method::wnaf;
    if (may_flag && product != kInfinity && to_point(outputs[i]) == kInfinity) {
      ++flagged;
    } else {
      ASSERT_EQ(to_point(outputs[i]), product)
          << "row " << row << ", recoding " << i % recodings.size();
    }
  }
  EXPECT_GT(flagged, 0) << "no case reaches the slow path";
}

}  // namespace
}  // namespace griffin::test
