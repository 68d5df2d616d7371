#pragma once

#include <cstdint>
#include <span>

#include "core/partition.h"
#include "griffin/buffer.h"
#include "models/config.h"
#include "models/weights.h"

namespace griffin::models {

/// The inputs of the next decoding step, on the model's device.
struct Cursor {
  Token* token;
  std::int32_t* position;
  std::int32_t* length;  ///< Of the sequence, with that token.
};

/// The forward pass over one sequence, with its cache and activations. Its work is queued on the
/// stream. The config, the weights and the stream must outlive it.
class Transformer {
 public:
  /// The rows that `project` takes at a time.
  static constexpr std::int64_t kMostLogitRows = 64;

  Transformer(const Config& config, const Weights& weights, DType dtype, std::int64_t context,
              const Stream& stream);

  static std::int64_t cache_bytes(const Config& config, DType dtype, std::int64_t context);

  [[nodiscard]] const Stream& stream() const { return stream_; }
  [[nodiscard]] std::int64_t chunk_size() const { return chunk_size_; }

  /// Makes the workspace large enough. On the CPU that depends on this thread's OpenMP setting.
  void fit_workspace();

  /// Runs up to `chunk_size` tokens that follow the first `position` of the cache. Only the last
  /// `outputs` of them can then be projected, which spares the others most of the last block.
  void feed(std::span<const Token> tokens, std::int64_t position, std::int64_t outputs);

  /// Runs the token at the cursor. Nothing that it queues depends on the token or its position.
  void step();
  [[nodiscard]] Cursor cursor();

  /// The [rows, vocabulary] logits of some of the outputs, valid until the next call.
  ConstTensorView project(core::Range rows);

 private:
  void run(std::int64_t count, std::int64_t outputs, std::int64_t most_keys);
  void embed(core::Range rows);
  void normalise(const Affine& norm, core::Range rows, bool add_update);
  void remember(std::int64_t layer, core::Range rows);
  void attend(std::int64_t layer, core::Range rows, std::int64_t most_keys);
  void apply_mlp(const Block& block, core::Range rows);

  TensorView rows_of(Buffer& buffer, core::Range rows, std::int64_t width) const;
  TensorView hidden_rows(Buffer& buffer, core::Range rows) const;
  TensorView cache(std::int64_t layer, int part, std::int64_t keys);
  [[nodiscard]] ConstTensorView integers(const std::int32_t* first, const Dims& shape) const;

  const Config& config_;
  const Weights& weights_;
  const Stream& stream_;
  DType dtype_;
  Device device_;
  std::int64_t context_;
  std::int64_t chunk_size_;

  Buffer inputs_;  ///< int32: a chunk's tokens, then their positions, then the length.
  Buffer frequencies_;
  Buffer cache_;   ///< [layers, 2, kv_heads, context, head_size]
  Buffer hidden_;  ///< The residual stream, less `update_` until the next norm adds that.
  Buffer update_;
  Buffer normed_;
  Buffer qkv_;
  Buffer attended_;
  Buffer logits_;
  Buffer workspace_;
  std::int64_t first_output_ = 0;
};

}  // namespace griffin::models
