#include "core/dtype.h"

#include "core/arguments.h"
#include "support/devices.h"

namespace griffin::core {
namespace {

TEST(DTypes, EachIsStoredInAsManyBytesAsItsTraitsSay) {
  using enum DType;
  constexpr DTypeSet<float32, float16, bfloat16, uint8, int32, int64, boolean> kEveryType;
  for (const DTypeTraits& traits : kDTypeTraits) {
    const auto size = dispatch("op", kEveryType, traits.dtype, []<DType kType>(Tag<kType>) {
      return std::pair<DType, std::int64_t>(kType, sizeof(HostElement<kType>));
    });
    EXPECT_EQ(size, std::pair(traits.dtype, element_size(traits.dtype))) << traits.name;
    EXPECT_EQ(parse_dtype(to_string(traits.dtype)), traits.dtype);
  }
  EXPECT_EQ(parse_dtype("float"), std::nullopt);
}

TEST(DTypes, DispatchThrowsForATypeOutsideItsSet) {
  const auto visit = [](auto /*tag*/) { ADD_FAILURE(); };
  EXPECT_THAT([&] { dispatch("op", kFloatTypes, DType::int32, visit); },
              test::fails_with("op: the element type is int32, but must be float32, float16 or "
                               "bfloat16"));
  EXPECT_THAT([&] { dispatch("op", kHalfTypes, DType{99}, visit); },
              test::fails_with("is unknown type 99, but must be float16 or bfloat16"));
}

TEST(DTypes, AViewOfAnUnknownTypeIsRefused) {
  const ConstTensorView view(this, DType{99}, {1});
  EXPECT_THAT([&] { check_view("op", "x", view); }, test::fails_with("op: x has unknown type 99"));
  EXPECT_THAT([] { traits_of(DType{99}); }, test::fails_as(ErrorCode::invalid_argument));
}

}  // namespace
}  // namespace griffin::core
