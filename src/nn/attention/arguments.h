#pragma once

#include <string_view>

#include "griffin/nn/attention.h"
#include "griffin/nn/paged_attention.h"

namespace griffin::nn::attend {

/// That [batch, heads, queries, head_dim] is within the kernels' limits.
void check_query_shape(const Dims& shape);

void check_arguments(const ConstTensorView& q, const ConstTensorView& k, const ConstTensorView& v,
                     const ConstTensorView& out, const AttentionOptions& options,
                     const Workspace& workspace);

/// The tensors of `paged_attention`, or without the last two, of `ragged_attention`.
struct RaggedOperands {
  std::string_view operation;
  const ConstTensorView& q;
  const ConstTensorView& k;
  const ConstTensorView& v;
  const TensorView& out;
  const ConstTensorView& query_starts;
  const ConstTensorView* key_lengths = nullptr;
  const ConstTensorView* block_table = nullptr;
};

void check_arguments(const RaggedOperands& operands, const RaggedAttentionOptions& options,
                     const Workspace& workspace);

}  // namespace griffin::nn::attend
