/// Arithmetic modulo n on the host, against GMP. The signature tests run it on a GPU.
#include "ec/math/mod_n.h"

#include <gtest/gtest.h>

#include "ec/math/big_endian.h"
#include "ec/support/numbers.h"

namespace griffin::test {
namespace {

ec::Uint256 words_of_number(const Number& value) {
  return ec::load_big_endian(to_bytes({value}).data());
}

TEST(EcModN, AgreesWithGmp) {
  const std::vector<Number> values =
      std::vector<Number>{0,      1,      2,  kN / 2, kN / 2 + 1,
                          kN - 2, kN - 1, kN, kN + 1, power_of_two(256) - 1} +
      streaky_numbers(40, 1) + random_numbers(10, 2);
  for (const Number& a : values) {
    const ec::Uint256 reduced = ec::mod_n::reduce(words_of_number(a));
    ASSERT_EQ(reduced, words_of_number(mod(a, kN)));
    EXPECT_EQ(ec::mod_n::negate(reduced), words_of_number(mod(-a, kN)));
    EXPECT_EQ(ec::mod_n::is_high(reduced), mod(a, kN) > kN / 2);
    Number inverse;
    if (mpz_invert(inverse.get_mpz_t(), a.get_mpz_t(), kN.get_mpz_t()) == 0) inverse = 0;
    EXPECT_EQ(ec::mod_n::invert_variable_time(reduced), words_of_number(inverse));
    // This product is just above a multiple of n, where the last subtraction is needed.
    EXPECT_EQ(ec::mod_n::multiply(reduced, words_of_number(inverse)),
              words_of_number(mod(a * inverse, kN)));
    for (const Number& b : values) {
      ASSERT_EQ(ec::mod_n::multiply(words_of_number(a), words_of_number(b)),
                words_of_number(mod(a * b, kN)));
      ASSERT_EQ(ec::mod_n::detail::InWords::multiply(words_of_number(a), words_of_number(b)),
                words_of_number(mod(a * b, kN)));
      ASSERT_EQ(ec::mod_n::add(reduced, words_of_number(mod(b, kN))),
                words_of_number(mod(a + b, kN)));
    }
  }
}

}  // namespace
}  // namespace griffin::test
