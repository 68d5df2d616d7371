#include "nn/dense/gemm.h"

#include "nn/backends.h"
#include "nn/dense/gemm_case.h"

namespace griffin::test {
namespace {

using nn::Epilogue;

// M, N and K: on and around the edges of every back end's tiles.
constexpr nn::GemmShape kShapes[] = {{1, 1, 1},      {1, 8, 8},      {2, 15, 3},     {3, 16, 64},
                                     {4, 17, 17},    {5, 63, 72},    {6, 64, 768},   {7, 65, 769},
                                     {13, 72, 1544}, {128, 256, 64}, {129, 264, 72}, {577, 8, 1544},
                                     {3, 50257, 8},  {2, 8, 3584},   {5, 24, 0}};

class Gemm : public BackendTest {
 protected:
  /// Shapes and types take the `extras` in turn.
  static void check_every_shape(
      Epilogue epilogue, std::span<const GemmExtras> extras = std::span(kGemmExtras).first(1)) {
    // It is slow to poison, so all cases share it. Each gets the end of it, next to the guard.
    constexpr std::int64_t kScratchBytes = 33 << 20;
    GuardedBuffer scratch(kScratchBytes, device());
    const auto run = [&](const nn::Gemm& gemm) {
      const std::int64_t size =
          core::round_up(nn::gemm_scratch_size("test", device(), gemm.shape()), 256);
      ASSERT_LE(size, kScratchBytes);
      nn::run_gemm(gemm, static_cast<std::byte*>(scratch.data()) + kScratchBytes - size, {});
    };
    auto turn = static_cast<std::size_t>(epilogue);
    for (const DType dtype : kFloatTypes) {
      for (nn::GemmShape shape : kShapes) {
        shape.dtype = dtype;
        shape.epilogue = epilogue;
        const bool can_pad = shape.n % 8 == 0 && shape.k % 8 == 0;
        GemmCase(shape, device(), extras[turn++ % extras.size()])
            .check(can_pad ? kPadded : kDense, run);
      }
    }
    static_cast<void>(scratch.read());
  }
};

TEST_P(Gemm, PlainMatchesFloat64) { check_every_shape(Epilogue::none); }

TEST_P(Gemm, SwigluMatchesFloat64) { check_every_shape(Epilogue::swiglu); }

TEST_P(Gemm, BiasResidualAndLayoutMatchFloat64) { check_every_shape(Epilogue::none, kGemmExtras); }

TEST_P(Gemm, ActivationsMatchFloat64) {
  for (const Epilogue epilogue :
       {Epilogue::silu, Epilogue::gelu_erf, Epilogue::gelu_tanh, Epilogue::relu}) {
    check_every_shape(epilogue, kGemmExtras);
  }
}

GRIFFIN_ON_EVERY_BACKEND(Gemm);

}  // namespace
}  // namespace griffin::test
