#include <dlfcn.h>

#include <memory>

#include "bench/nn/rivals.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/cpu/kernels.h"

namespace griffin::bench {
namespace {

using Sgemm = void (*)(int order, int transpose_a, int transpose_b, int rows, int columns,
                       int depth, float alpha, const void* a, int a_pitch, const void* b,
                       int b_pitch, float beta, void* c, int c_pitch);

// From cblas.h, which need not be installed.
constexpr int kRowMajor = 101;
constexpr int kAsItIs = 111;
constexpr int kTransposed = 112;

/// Only the OpenMP build (Debian's libopenblas0-openmp) can share its threads with `activate`. Any
/// other pool would spin beside that loop's, and slow the peer.
Sgemm find_sgemm() {
  constexpr int kUsesOpenMp = 2;
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  const auto threading = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_parallel"));
  if (threading != nullptr && threading() == kUsesOpenMp) {
    return reinterpret_cast<Sgemm>(dlsym(library, "cblas_sgemm"));
  }
  dlclose(library);
  return nullptr;
}

/// Each row holds the gate's sums and then up's, which the activations replace.
void activate(float* sums, const MlpShape& shape) {
#pragma omp parallel for if (shape.tokens >= 16)
  for (std::int64_t row = 0; row < shape.tokens; ++row) {
    float* gate = sums + 2 * row * shape.intermediate;
    nn::cpu::kernels().silu_mul(gate, gate + shape.intermediate, shape.intermediate);
  }
}

}  // namespace

std::optional<Contender> openblas_mlp(MlpCase& mlp) {
  static const Sgemm sgemm = find_sgemm();
  const MlpShape shape = mlp.shape();
  if (sgemm == nullptr || shape.dtype != DType::float32 ||
      shape.intermediate % nn::cpu::kPanelColumns != 0) {
    return std::nullopt;
  }
  const auto scratch =
      std::make_shared<Buffer>(2 * shape.tokens * shape.intermediate * element_size(shape.dtype));
  const auto work = [&mlp, shape, scratch](StreamView /*unused*/) {
    const auto tokens = static_cast<int>(shape.tokens);
    const auto hidden = static_cast<int>(shape.hidden);
    const auto intermediate = static_cast<int>(shape.intermediate);
    auto* sums = static_cast<float*>(scratch->data());
    sgemm(kRowMajor, kAsItIs, kTransposed, tokens, 2 * intermediate, hidden, 1, mlp.x().data,
          hidden, mlp.gate_and_up().data, hidden, 0, sums, 2 * intermediate);
    activate(sums, shape);
    sgemm(kRowMajor, kAsItIs, kTransposed, tokens, hidden, intermediate, 1, sums + intermediate,
          2 * intermediate, mlp.down().data, intermediate, 0, mlp.out().data, hidden);
  };
  return Contender{"OpenBLAS", work, shape.operations()};
}

}  // namespace griffin::bench
