/// Small functions that call the shared arithmetic and hand back what it found. The tests run the
/// very same ones on the host, with each field type, and in a GPU kernel.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ec/math/encoding.h"
#include "ec/math/outlined.h"
#include "ec/math/variable_base.h"
#include "ec/math/xyzz_sum.h"

namespace griffin::test {

using ec::Uint256;

using Pair = std::array<Uint256, 2>;    ///< An affine point.
using Triple = std::array<Uint256, 3>;  ///< A Jacobian one.

template <class Field>
GRIFFIN_HOST_DEVICE ec::Affine<Field> to_affine(const Pair& a) {
  return {Field::from(a[0]), Field::from(a[1])};
}

template <class Field>
GRIFFIN_HOST_DEVICE Pair to_pair(const ec::Affine<Field>& a) {
  return {canonical(a.x), canonical(a.y)};
}

template <class Field>
GRIFFIN_HOST_DEVICE Triple to_triple(const ec::Jacobian<Field>& a) {
  return {canonical(a.x), canonical(a.y), canonical(a.z)};
}

struct FieldProbe {
  struct Input {
    Uint256 a, b, c, d;
  };
  struct Output {
    Uint256 same, negation, half, square, sum, difference, product, difference_of_products,
        selected, negated_if;
    bool is_zero;
  };

  template <class Field>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    const Field a = Field::from(in.a);
    const Field b = Field::from(in.b);
    out = {canonical(a),
           canonical(-a),
           canonical(half(a)),
           canonical(square(a)),
           canonical(a + b),
           canonical(a - b),
           canonical(a * b),
           canonical(difference_of_products(a, b, Field::from(in.c), Field::from(in.d))),
           canonical(select(ec::is_odd(in.c), a, b)),
           canonical(negate_if(ec::is_odd(in.b), a)),
           is_zero(a)};
  }
};

struct PowerProbe {
  using Input = Uint256;
  struct Output {
    Uint256 by_fermat, by_safegcd, by_early_safegcd, root;
  };

  template <class Field>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    const Field a = Field::from(in);
    out = {canonical(ec::invert_by_fermat(a)), canonical(ec::invert(a)),
           canonical(ec::invert_variable_time(a)), canonical(ec::square_root_candidate(a))};
  }
};

struct GroupProbe {
  struct Input {
    Triple jacobian_a;
    Pair a, b;
    Uint256 slope;
  };
  struct Output {
    Triple doubled, distinct_sum, any_sum, branched_sum;
    Pair along, normalized;
  };

  template <class Field>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    const Triple& given = in.jacobian_a;
    const ec::Jacobian<Field> jacobian{Field::from(given[0]), Field::from(given[1]),
                                       Field::from(given[2])};
    const ec::Affine<Field> a = to_affine<Field>(in.a);
    const ec::Affine<Field> b = to_affine<Field>(in.b);
    out = {to_triple(twice(jacobian)),
           to_triple(add_distinct(jacobian, b)),
           to_triple(add_any(jacobian, b)),
           to_triple(add_any_variable_time(jacobian, b)),
           to_pair(add_along(Field::from(in.slope), a, a.x + b.x)),
           to_pair(ec::to_affine(jacobian, ec::invert(jacobian.z)))};
  }
};

struct XyzzSumProbe {
  struct Input {
    std::array<Pair, 6> terms;
    int count;
    Uint256 prefix;
  };
  struct Output {
    Uint256 denominator;
    Pair sum;
    Triple whole_sum;  ///< With the last term added like the others.
  };

  template <class Field>
  struct Slot {
    Field* elements;

    GRIFFIN_HOST_DEVICE void put(int element, const Field& value) const {
      elements[element] = value;
    }
    [[nodiscard]] GRIFFIN_HOST_DEVICE Field get(int element) const { return elements[element]; }
  };

  template <class Field>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    std::array<Field, ec::XyzzSum::kElements> elements{};
    const Slot<Field> slot{elements.data()};
    const Field prefix = Field::from(in.prefix);
    const auto term = [&](int i) { return to_affine<Field>(in.terms[i]); };
    const auto denominator = ec::XyzzSum::begin<Field>(
        in.count, term, [&] { return prefix; }, slot);
    out = {canonical(denominator),
           to_pair(ec::XyzzSum::finish(ec::invert_variable_time(prefix * denominator), slot)),
           to_triple(to_jacobian(ec::sum_distinct<Field>(in.count, term)))};
  }
};

using WnafWords = ec::Words<ec::WnafRecoding<ec::Word*>::kContainerWords>;
using RegularWords = ec::Words<ec::RegularRecoding<ec::Word*>::kContainerWords>;

struct MultiplyProbe {
  enum class Method : std::uint8_t { regular, wnaf, bit_by_bit, complete };
  struct Input {
    Uint256 x, y, k;
    ec::SignedWindows windows;
    Method method;
  };
  using Output = Triple;

  template <class Field>
  struct Multiples : ec::LocalMultiples<Field> {
    [[nodiscard]] GRIFFIN_HOST_DEVICE ec::Affine<Field> scan(ec::Word index) const {
      const auto at = static_cast<int>(index);
      return {this->get(at, ec::Coordinate::x), this->get(at, ec::Coordinate::y)};
    }
  };

  template <class Field>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    const ec::Affine<Field> point{Field::from(in.x), Field::from(in.y)};
    Multiples<Field> multiples;
    if (in.method == Method::regular) {
      RegularWords words;
      const ec::RegularRecoding steps(in.k, in.windows, words);
      out = to_triple(multiply_distinct_variable_time(point, steps, multiples));
    } else if (in.method == Method::wnaf) {
      WnafWords words;
      ec::WnafRecoding<WnafWords>::write_variable_time(in.k, in.windows.window, words);
      const ec::WnafRecoding steps(in.windows.window, words);
      out = to_triple(multiply_distinct_variable_time(point, steps, multiples));
    } else if (in.method == Method::complete) {
      RegularWords words;
      out = to_triple(in.windows.window == 4 ? ec::multiply_any<4>(point, in.k, multiples, words)
                                             : ec::multiply_any<5>(point, in.k, multiples, words));
    } else {
      out = to_triple(multiply_any_variable_time(point, in.k));
    }
  }
};

// The rest use no field.

struct BytesProbe {
  struct Input {
    alignas(16) std::array<std::uint8_t, 64> bytes;
    Uint256 value;
    int offset;
  };
  struct Output {
    alignas(16) std::array<std::uint8_t, 64> bytes;  ///< The input's, with its value stored.
    Uint256 loaded;
  };

  template <class Unused>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    out.loaded = ec::load_big_endian(&in.bytes[in.offset]);
    out.bytes = in.bytes;
    ec::store_big_endian(&out.bytes[in.offset], in.value);
  }
};

struct ScalarProbe {
  struct Input {
    ec::ShortScalar a, b;
    Uint256 k;
  };
  struct Output {
    ec::ShortScalar sum, difference, product, half, scaled, even, odd;
    std::array<ec::ShortScalar, 2> split;
    bool is_zero, is_key, is_tweak;
  };

  template <class Unused>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    out = {in.a + in.b,
           in.a - in.b,
           in.a * in.b,
           half(in.a),
           times_fraction(in.k, in.a),
           round_to_parity(in.a, false),
           round_to_parity(in.a, true),
           ec::glv_split(in.k),
           is_zero(in.a),
           ec::is_valid_key(in.k),
           ec::is_valid_tweak(in.k)};
  }
};

struct RecodingProbe {
  struct Input {
    Uint256 k;
    ec::SignedWindows windows;
    bool wnaf;
  };
  struct Output {
    std::array<ec::Step, 2 * ec::kHalfBits> steps;
    int size;
  };

  template <class Unused>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    if (in.wnaf) {
      WnafWords words;
      ec::WnafRecoding<WnafWords>::write_variable_time(in.k, in.windows.window, words);
      list(ec::WnafRecoding(in.windows.window, words), out);
    } else {
      RegularWords words;
      list(ec::RegularRecoding(in.k, in.windows, words), out);
    }
  }

 private:
  template <class Recoding>
  GRIFFIN_HOST_DEVICE static void list(const Recoding& recoding, Output& out) {
    out.size = recoding.size();
    for (int i = 0; i < out.size; ++i) out.steps[i] = recoding[i];
  }
};

struct WindowsProbe {
  struct Input {
    Uint256 k;
    int window;
  };
  using Output = std::array<ec::Digit, ec::kScalarBits / ec::kNarrowestWindow>;

  template <class Unused>
  GRIFFIN_HOST_DEVICE static void run(const Input& in, Output& out) {
    const ec::WindowLayout layout(in.window);
    const Uint256 bits = ec::to_signed_bits(in.k);
    for (int i = 0; i < layout.count(); ++i) out[i] = ec::window_digit(bits, layout, i);
  }
};

/// Runs the probe with Field32 on the first GPU, a thread an input.
template <class Probe>
std::vector<typename Probe::Output> probe_gpu(const std::vector<typename Probe::Input>& inputs,
                                              ec::Timing timing);

}  // namespace griffin::test
