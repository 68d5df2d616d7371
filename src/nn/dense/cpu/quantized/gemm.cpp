// The CPU's GEMM for quantised weights, on the blocks, schedule and epilogue of ../gemm.cpp.
//
// Integer codes meet activations that are rounded to 16 bits, with a scale for every 32. That
// doubles the multiplier's width, as 8 bits would, at 1/256 of their error. A lone token reads the
// codes where they lie. For more, a thread unpacks a chunk of them into L1, and passes strips of
// tokens by it. fp8 is unpacked likewise, to float32, for the ordinary microkernel.
#include <algorithm>
#include <cstring>

#include "core/cpu.h"
#include "core/log.h"
#include "core/scratch.h"
#include "nn/common/cpu/interrupts.h"
#include "nn/dense/cpu/epilogue.h"
#include "nn/dense/cpu/kernels.h"
#include "nn/dense/cpu/quantized/kernels.h"
#include "nn/dense/cpu/schedule.h"
#include "nn/dense/quantized/backends.h"

namespace griffin::nn::cpu {
namespace packed {
namespace {

/// Enough to repay unpacking, and few enough that their accumulators stay in L2.
constexpr std::int64_t kBandTokens = 48 * kStripRows;

constexpr std::int64_t kLeastRoundedPerThread = 1 << 14;

/// Strips have an even number of tokens, so a row of zeros may follow the last.
constexpr std::int64_t padded(std::int64_t tokens) {
  return tokens == 1 ? 1 : core::round_up(tokens, 2);
}

/// The rounded activations: every token's first chunk, then every token's second, and so on.
struct Input {
  InputChunk* chunks;
  std::int64_t tokens;  ///< Padded.

  [[nodiscard]] InputChunk* at(std::int64_t token, std::int64_t k) const {
    return chunks + k / kChunkK * tokens + token;
  }
};

void round_tokens(const Kernels& kernels, const ConstMatrix& x, core::Range tokens,
                  const Input& input) {
  for (std::int64_t token = tokens.begin; token < tokens.end; ++token) {
    for (std::int64_t k = 0; k < x.columns; k += kChunkK) {
      if (token < x.rows) {
        kernels.round_input(static_cast<const float*>(x.at(token, k)),
                            std::min(kChunkK, x.columns - k), *input.at(token, k));
      } else {
        std::memset(input.at(token, k), 0, sizeof(InputChunk));
      }
    }
  }
}

void round_all(const Kernels& kernels, const ConstMatrix& x, const Input& input) {
  const int available = static_cast<int>(std::min<std::int64_t>(core::cpu_threads(), x.rows));
  const int threads = core::workers_for(x.rows * x.columns, kLeastRoundedPerThread, available);
  const auto round_share = [&](int thread) {
    for (const core::Range tokens :
         Slices(core::share_of(input.tokens, threads, thread), x.columns))
      round_tokens(kernels, x, tokens, input);
  };
  if (threads == 1) return round_share(0);
  core::run_workers(threads, round_share);
}

/// One thread's part in a product.
class Worker {
 public:
  Worker(const Kernels& kernels, const Gemm& gemm, const Layout& layout, const Input& input)
      : kernels_(kernels), gemm_(gemm), layout_(layout), input_(input) {}

  /// `acc` has room for a band, and for another if there is a gate.
  void compute(const Piece& piece, float* acc) {
    const core::Range tokens = piece.rows;
    const std::int64_t floats =
        std::min(core::round_up(tokens.size(), 2), input_.tokens) * kBlockColumns;
    float* gate = gemm_.epilogue == Epilogue::swiglu ? acc + floats : nullptr;
    std::fill_n(acc, floats * weight_count(gemm_.epilogue), 0.0F);
    multiply_block(gemm_.weight, piece, acc);
    if (gate != nullptr) multiply_block(gemm_.gate, piece, gate);
    finish_strip(float_kernels_, gemm_, acc, gate, tokens, piece.columns);
  }

 private:
  void multiply_block(const Weight& weight, const Piece& piece, float* acc) {
    const std::int64_t depth = gemm_.input.columns;
    const bool is_fp8 = layout_.format.scheme == Scheme::fp8;
    Cursor cursor(layout_, static_cast<const std::byte*>(weight.matrix.data), piece.columns.begin);
    if (input_.tokens == 1 && !is_fp8) {
      pacer_.add_work(kBlockColumns * depth);
      return kernels_.multiply_token(input_.chunks, cursor, acc);
    }
    for (std::int64_t first = 0; first < depth; first += kChunkK) {
      const core::Range k{first, std::min(first + kChunkK, depth)};
      const std::int64_t steps = core::ceil_div(k.size(), kStepK);
      pacer_.add_work(piece.rows.size() * kBlockColumns * k.size());
      kernels_.unpack(cursor, steps, chunk_);
      for (std::int64_t top = piece.rows.begin; top < piece.rows.end; top += kStripRows) {
        const core::Range strip{top, std::min(top + kStripRows, piece.rows.end)};
        float* sums = acc + (top - piece.rows.begin) * kBlockColumns;
        if (is_fp8) {
          float_kernels_.multiply(gemm_.input.part(strip, k),
                                  {chunk_.panels, kChunkK * kPanelColumns}, /*add=*/true, sums);
        } else {
          kernels_.multiply_strip(input_.at(top, first), core::round_up(strip.size(), 2), chunk_,
                                  steps, layout_, sums);
        }
      }
    }
  }

  UnpackedChunk chunk_;
  const Kernels& kernels_;
  const cpu::Kernels& float_kernels_ = cpu::kernels();
  const Gemm& gemm_;
  const Layout& layout_;
  Input input_;
  InterruptPacer pacer_;
};

}  // namespace
}  // namespace packed

bool multiply(const quantized::Product& product) {
  const Gemm& gemm = product.gemm;
  const GemmShape shape = gemm.shape();
  const packed::Kernels& chosen = packed::kernels();
  const packed::Layout layout(product.format, shape.n, shape.k);
  const int threads = thread_count(shape, core::cpu_threads());
  core::log_debug(gemm.operation, "cpu_quantized_gemm<{}, {}>: {}x{}x{}, {} weights, threads {}",
                  chosen.target, name_of(shape.epilogue), shape.m, shape.n, shape.k,
                  to_string(product.format.scheme), threads);

  const std::int64_t tokens = packed::padded(shape.m);
  const bool is_fp8 = product.format.scheme == Scheme::fp8;
  const std::int64_t chunks = is_fp8 ? 0 : tokens * core::ceil_div(shape.k, packed::kChunkK);
  const std::int64_t floats_each =
      std::min(tokens, packed::kBandTokens) * kBlockColumns * weight_count(shape.epilogue);
  const auto bytes = static_cast<std::int64_t>(threads * floats_each * sizeof(float) +
                                               chunks * sizeof(packed::InputChunk));
  const core::Scratch scratch(gemm.operation, bytes, gemm.device, product.workspace_for(bytes), {});
  auto* acc = reinterpret_cast<float*>(scratch.data());
  const packed::Input input{reinterpret_cast<packed::InputChunk*>(acc + threads * floats_each),
                            tokens};
  if (!is_fp8) packed::round_all(chosen, gemm.input, input);

  Schedule schedule(shape, threads, packed::kBandTokens);
  core::run_workers(threads, [&](int thread) {
    packed::Worker worker(chosen, gemm, layout, input);
    while (const std::optional<Piece> piece = schedule.take(thread))
      worker.compute(*piece, acc + thread * floats_each);
  });
  return true;
}

}  // namespace griffin::nn::cpu
