#include "core/float16.h"

#include <gtest/gtest.h>

#include <cmath>

#include "testing/reference.h"

namespace griffin::test {
namespace {

using core::narrow;
using core::widen;

template <class Element>
void check_every_value(DType dtype) {
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    const auto element = static_cast<Element>(bits);
    const double exact = reference::decode(dtype, reinterpret_cast<const std::byte*>(&element));
    if (std::isnan(exact)) {
      ASSERT_TRUE(std::isnan(widen(narrow<Element>(widen(element))))) << bits;
    } else {
      ASSERT_EQ(widen(element), exact) << bits;
      ASSERT_EQ(narrow<Element>(widen(element)), element) << bits;
    }
  }
}

/// Tries the point halfway to each value's successor, and the floats on either side of it.
template <class Element>
void check_every_tie(unsigned infinity) {
  const auto value = [](unsigned bits) { return widen(static_cast<Element>(bits)); };
  const auto rounded = [](float wide) { return static_cast<unsigned>(narrow<Element>(wide)); };
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const float step =
        bits + 1 < infinity ? value(bits + 1) - value(bits) : value(bits) - value(bits - 1);
    const float tie = value(bits) + step / 2;
    ASSERT_EQ(rounded(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(rounded(tie), bits + bits % 2);
    ASSERT_EQ(rounded(std::nextafter(tie, HUGE_VALF)), bits + 1);
  }
  EXPECT_EQ(rounded(-0x1.fffffep127F), 0x8000 | infinity);
}

TEST(Float16, EveryValueSurvivesARoundTrip) {
  check_every_value<core::Float16>(DType::float16);
  check_every_value<core::BFloat16>(DType::bfloat16);
}

TEST(Float16, RoundsToTheNearestAndTiesToEven) {
  check_every_tie<core::Float16>(0x7c00);
  check_every_tie<core::BFloat16>(0x7f80);
}

}  // namespace
}  // namespace griffin::test
