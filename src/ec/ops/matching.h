/// Finding which of a transaction's outputs pays a silent-payment wallet: a step that the back ends
/// compute, in constant time up to a match.
///
/// An output O pays the wallet if its x is that of the transaction's candidate key P, or if O - P
/// or -O - P is the point of a label. That is two additions an output under one inversion, however
/// many labels there are. They are secret, so each is compared, never looked up.
#pragma once

#include <cstdint>

#include "ec/ops/groups.h"

namespace griffin::ec {

struct alignas(16) LabelPoint {
  Uint256 x;
  Word y_parity;
};

/// An output's place in its transaction, and then its label's in the list, counted from 1. So the
/// least is the first output, as BIP 352 wants.
using Match = unsigned long long;
inline constexpr Match kNoMatch = ~Match{0};

constexpr Match match_of(std::int64_t place, Word label) {
  return static_cast<Match>(place) << 32 | label;
}
constexpr std::int64_t place_of(Match match) { return static_cast<std::int64_t>(match >> 32); }
constexpr Word label_of(Match match) { return static_cast<Word>(match); }

struct Matching {
  std::int64_t rows = 0;
  Groups outputs{};
  Format output_format = Format::xonly;      ///< Or uncompressed, which spares the square roots.
  const std::uint8_t* candidates = nullptr;  ///< Uncompressed.
  const Status* status = nullptr;            ///< Only rows that are ok have a candidate.
  const LabelPoint* labels = nullptr;
  std::int64_t label_count = 0;
  Match* matches = nullptr;  ///< kNoMatch beforehand. Each row's least is left there.

  template <class Field>
  [[nodiscard]] GRIFFIN_HOST_DEVICE Affine<Field> candidate(std::int64_t row) const {
    const std::uint8_t* const x = candidates + row * point_size(Format::uncompressed) + 1;
    return {Field::from(load_big_endian(x)), Field::from(load_big_endian(x + sizeof(Uint256)))};
  }

  /// Whether the output is the row's candidate itself.
  [[nodiscard]] GRIFFIN_HOST_DEVICE bool is_candidate(std::int64_t row, std::int64_t index) const {
    return is_equal(load_big_endian(candidates + row * point_size(Format::uncompressed) + 1),
                    load_big_endian(outputs[index] + (output_format == Format::xonly ? 0 : 1)));
  }

  /// The label whose point is ±output - key, counted from 1, or else 0. `inverse` is that of
  /// output.x - key.x. 4M + 2S.
  template <class Field>
  [[nodiscard]] GRIFFIN_HOST_DEVICE Word find_label(const Affine<Field>& output,
                                                    const Affine<Field>& key,
                                                    const Field& inverse) const {
    const auto difference = [&](const Field& rise) {
      const Affine<Field> point = add_along(rise * inverse, {key.x, -key.y}, output.x + key.x);
      return LabelPoint{canonical(point.x), canonical(point.y)[0] & 1};
    };
    const LabelPoint first = difference(key.y + output.y);
    const LabelPoint second = difference(key.y - output.y);
    Word found = 0;
    for (Word i = 0; i < label_count; ++i) {
      const LabelPoint label = labels[i];
      const auto is_label = [&](const LabelPoint& point) {
        return both(is_equal(point.x, label.x), point.y_parity == label.y_parity);
      };
      found = select(either(is_label(first), is_label(second)), i + 1, found);
    }
    return found;
  }
};

}  // namespace griffin::ec
