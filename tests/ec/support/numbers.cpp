#include "ec/support/numbers.h"

#include "ec/math/windows.h"

namespace griffin::test {
namespace {

std::vector<Number> draw(int count, int seed, void (*next)(mpz_ptr, gmp_randstate_t, mp_bitcnt_t)) {
  gmp_randstate_t state;
  gmp_randinit_default(state);
  gmp_randseed_ui(state, seed);
  std::vector<Number> numbers(count);
  for (Number& number : numbers) {
    next(number.get_mpz_t(), state, 300);  // A streaky number always starts with a one.
    number %= power_of_two(256);
  }
  gmp_randclear(state);
  return numbers;
}

}  // namespace

Number mod(const Number& value, const Number& modulus) {
  return (value % modulus + modulus) % modulus;
}

Bytes to_bytes(const std::vector<Number>& values) {
  Bytes bytes(values.size() * 32);
  std::uint8_t* end = bytes.data();
  for (const Number& value : values) {
    end += 32;
    mpz_export(end - mpz_sizeinbase(value.get_mpz_t(), 256), nullptr, 1, 1, 1, 0,
               value.get_mpz_t());
  }
  return bytes;
}

std::vector<Number> random_numbers(int count, int seed) { return draw(count, seed, mpz_urandomb); }

std::vector<Number> streaky_numbers(int count, int seed) { return draw(count, seed, mpz_rrandomb); }

std::vector<Number> hard_scalars() {
  // The keys of 153 and 122 have a coordinate that starts with a zero byte, and (n+1)/2's has many.
  std::vector<Number> scalars{1, 0, kN, 2, 153, 122, (kN + 1) / 2, (kN - 1) / 2, kN + 1, kP};
  scalars.emplace_back(power_of_two(256) - 1);
  // Small multiples of 1 and λ are where a GLV multiplication can meet an equal or opposite point.
  for (int small = 1; small < 64; ++small) {
    for (const Number& unit : std::vector<Number>{1, kLambda}) {
      scalars.push_back(mod(small * unit, kN));
      scalars.push_back(mod(-small * unit, kN));
    }
  }
  scalars.emplace_back(kLambda + 1);
  scalars.emplace_back(kN - kLambda - 1);
  for (int bit = 6; bit < 256; ++bit) scalars.push_back(power_of_two(bit));
  for (int bit = 32; bit < 256; bit += 16) {
    scalars.emplace_back(power_of_two(bit) - 1);
    scalars.emplace_back(kN - power_of_two(bit));
  }
  return scalars;
}

Number top_doubling_scalar(int window) {
  const ec::WindowLayout layout(window);
  return power_of_two(257) - power_of_two(layout.first_bit(layout.count() - 1) + 1) - kN;
}

std::vector<Number> hard_scalars_for_window(int window) {
  const ec::WindowLayout layout(window);
  const Number all = power_of_two(256) - 1;
  const Number noise = random_numbers(1, window)[0];
  std::vector<Number> scalars{top_doubling_scalar(window), kN - top_doubling_scalar(window)};
  for (int i = 0; i < layout.count(); ++i) {
    const Number ones = (power_of_two(layout.width(i)) - 1) << layout.first_bit(i);
    const Number top = power_of_two(layout.first_bit(i) + layout.width(i) - 1);
    const Number zeroed = noise & (all ^ ones);
    scalars.push_back(ones);
    // As plain bits, and as signed bits, where they are the digits ±(2^width - 1) and ±1.
    for (const Number& bits : std::vector<Number>{zeroed, zeroed | ones}) scalars.push_back(bits);
    for (const Number& run : std::vector<Number>{0, ones, top, ones ^ top}) {
      scalars.push_back(mod(2 * (zeroed | run) - all, kN));
    }
  }
  return scalars;
}

}  // namespace griffin::test
