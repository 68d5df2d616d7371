/// How the GEMM for AMX and AVX-512 BF16 divides a product, and the memory that it needs.
#pragma once

#include <cstdint>

#include "core/partition.h"
#include "nn/dense/cpu/blocking.h"
#include "nn/dense/gemm.h"

namespace griffin::nn::cpu {

/// A task is one band of tokens by one group of blocks.
struct PairPlan {
  std::int64_t bands = 1;
  std::int64_t groups = 1;
  std::int64_t passes = 1;  ///< Along K. With only one, each block is a group.
  std::int64_t block_columns = kBlockColumns;
};

/// `terms` is the rows of the left matrix that a token becomes.
PairPlan plan_pairs(const GemmShape& shape, std::int64_t terms, bool is_packed, int threads);

/// The bytes that one thread needs under any plan for up to `shape.m` tokens. Each is a multiple
/// of 64.
struct PairScratch {
  std::int64_t left;
  std::int64_t right;  ///< For weights that are not packed.
  std::int64_t acc;

  explicit PairScratch(const GemmShape& shape);

  [[nodiscard]] std::int64_t size() const { return left + right + acc; }
};

}  // namespace griffin::nn::cpu
