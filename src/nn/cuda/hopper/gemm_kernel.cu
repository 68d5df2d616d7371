// One thread of a producer warpgroup streams operands into a ring in shared memory. Two consumer
// warpgroups multiply 64 rows each, and send their results out through the copy engine. The
// producer runs ahead into the next tile meanwhile, so the ring is full when they come back.
#include "nn/cuda/hopper/gemm_kernel.h"

#include "nn/cuda/hopper/epilogues.cuh"
#include "nn/cuda/hopper/ring.cuh"
#include "nn/cuda/hopper/wgmma.cuh"

namespace griffin::nn::hopper {
namespace {

constexpr int kConsumerWarps = kTileRows / kSlabRows;
static_assert(kGemmThreads == (kWarpgroupWarps + kConsumerWarps) * kWarpThreads);

template <int kWidth>
struct Stage {
  SwizzledTile<kTileRows> input;
  SwizzledTile<kWidth> weights;
};

/// What the slabs leave of a block's 227 KiB, in whole stages of either width.
constexpr int kRingBytes = 192 << 10;

template <int kWidth>
using OperandRing = Ring<Stage<kWidth>, kRingBytes / sizeof(Stage<kWidth>)>;

using Slab = SwizzledTile<kSlabRows>;

template <int kWidth>
struct SharedMemory {
  Slab slabs[kConsumerWarps][2];
  OperandRing<kWidth> ring;
};

#if GRIFFIN_HOPPER_CODE

/// Three warpgroups start with 168 registers a thread, and deal them out again.
constexpr int kProducerRegisters = 40;
constexpr int kConsumerRegisters = 232;

/// Calls `work(row, column)` with the first result of each of this block's tiles.
template <int kTileColumns, class Work>
__device__ __forceinline__ void for_each_tile(const GemmArguments& arguments, Work work) {
  const int cluster = arguments.cluster;
  const int rank = blockIdx.x % cluster;
  for (int i = blockIdx.x / cluster; i < arguments.order.count(); i += gridDim.x / cluster) {
    const StackPosition stack = arguments.order[i];
    work((stack.row * cluster + rank) * kTileRows, stack.column * kTileColumns);
  }
}

template <int kWidth, int kWeights>
__device__ __forceinline__ void produce(const GemmArguments& arguments, OperandRing<kWidth>& ring) {
  constexpr int kHalf = kWidth / 2;
  const int rank = blockIdx.x % arguments.cluster;
  typename OperandRing<kWidth>::Cursor cursor;
  for_each_tile<kWidth / kWeights>(arguments, [&](int row, int column) {
    const int second_column = kWeights == 1 ? column + kHalf : column;
    for (int step = 0; step < arguments.depth_steps; ++step, cursor.advance()) {
      Barrier& filled = ring.claim(cursor);
      void* first = ring[cursor].weights.row(0);
      void* second = ring[cursor].weights.row(kHalf);
      const int depth = step * kTileDepth;
      load_box(&ring[cursor].input, arguments.input, row, depth, filled);
      if (arguments.cluster == 1) {
        load_box(first, arguments.first_half, column, depth, filled);
        load_box(second, arguments.second_half, second_column, depth, filled);
      } else if (rank == 0) {
        load_box_for_pair(first, arguments.first_half, column, depth, filled);
      } else {
        load_box_for_pair(second, arguments.second_half, second_column, depth, filled);
      }
    }
  });
  ring.drain(cursor);
}

template <DType kType>
__device__ __forceinline__ std::uint32_t round_pair(float first, float second) {
  std::uint32_t pair = 0;
  if constexpr (kType == DType::float16) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  }
  return pair;
}

/// Writes one warp's rows of results. It fills one slab while the copy engine empties the other,
/// and never waits for another warp.
template <DType kType, class Finish>
class ResultWriter {
 public:
  __device__ ResultWriter(const CUtensorMap& out, Slab* slabs) : out_(out), slabs_(slabs) {}

  /// Shared memory has to outlive the copies that read it.
  __device__ ~ResultWriter() { wait_for_stores<0>(); }

  template <int kWidth>
  __device__ __forceinline__ void write(const Sums<kWidth>& sums, int row, int column) {
#pragma unroll
    for (int left = 0; left < kWidth / Finish::kWeights; left += kSlabColumns, turn_ ^= 1) {
      wait_for_stores<1>();
      __syncwarp();
#pragma unroll
      for (int square = 0; square < kSlabColumns / 16; ++square) {
        write_square(sums, left / 2 + 8 * square, square);
      }
      publish_shared_writes();
      __syncwarp();
      if (elect_one()) store_box(&slabs_[turn_], out_, row, column + left);
    }
  }

 private:
  /// Eight values a thread, from `first` on, make 16 x 16 results.
  template <int kWidth>
  __device__ __forceinline__ void write_square(const Sums<kWidth>& sums, int first, int square) {
    std::uint32_t pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      pairs[i] = round_pair<kType>(Finish::result(sums, first + 2 * i),
                                   Finish::result(sums, first + 2 * i + 1));
    }
    store_matrices(slabs_[turn_].chunk(lane_index() % 16, 2 * square + lane_index() / 16), pairs);
  }

  const CUtensorMap& out_;
  Slab* slabs_;
  int turn_ = 0;
};

template <DType kType, int kWidth, class Finish>
__device__ __forceinline__ void consume(const GemmArguments& arguments,
                                        SharedMemory<kWidth>& shared, int warp) {
  OperandRing<kWidth>& ring = shared.ring;
  const int first_row = warp / kWarpgroupWarps * kWgmmaRows;
  ResultWriter<kType, Finish> writer(arguments.out, shared.slabs[warp]);
  typename OperandRing<kWidth>::Cursor cursor;
  Sums<kWidth> sums{};
  for_each_tile<kWidth / Finish::kWeights>(arguments, [&](int row, int column) {
    auto previous = cursor;
#pragma unroll 1
    for (int step = 0; step < arguments.depth_steps; ++step, cursor.advance()) {
      const Stage<kWidth>& stage = ring.wait_until_filled(cursor);
      start_tile_product<kType>(sums, stage.input, first_row, stage.weights, step > 0);
      // This step stays in flight, so that the tensor cores always have work queued.
      wait_for_products<1>();
      if (step > 0) ring.release(previous, arguments.cluster);
      previous = cursor;
    }
    finish_products(sums);
    ring.release(previous, arguments.cluster);
    writer.write(sums, row + warp * kSlabRows, column);
  });
}

#endif  // GRIFFIN_HOPPER_CODE

template <DType kType, int kWidth, class Finish>
__global__ void __launch_bounds__(kGemmThreads, 1)
    gemm_kernel([[maybe_unused]] const __grid_constant__ GemmArguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<SharedMemory<kWidth>*>(memory);
  const int warp = warp_index();
  if (threadIdx.x == 0) {
    prefetch_map(arguments.input);
    prefetch_map(arguments.first_half);
    prefetch_map(arguments.second_half);
    prefetch_map(arguments.out);
    shared.ring.initialize(kConsumerWarps, arguments.cluster);
  }
  publish_barriers();
  follow_previous_kernel();

  if (warp < kWarpgroupWarps) {
    shrink_registers<kProducerRegisters>();
    if (warp == 0 && elect_one()) produce<kWidth, Finish::kWeights>(arguments, shared.ring);
  } else {
    grow_registers<kConsumerRegisters>();
    consume<kType, kWidth, Finish>(arguments, shared, warp - kWarpgroupWarps);
  }
#else
  __trap();
#endif
}

template <DType kType, class Finish>
GemmKernel with_width(int tile_width) {
  if (tile_width == kWideTile) {
    return {gemm_kernel<kType, kWideTile, Finish>, sizeof(SharedMemory<kWideTile>)};
  }
  return {gemm_kernel<kType, kNarrowTile, Finish>, sizeof(SharedMemory<kNarrowTile>)};
}

template <DType kType>
GemmKernel with_epilogue(Epilogue epilogue, int tile_width) {
  return epilogue == Epilogue::swiglu ? with_width<kType, SwigluEpilogue>(tile_width)
                                      : with_width<kType, PlainEpilogue>(tile_width);
}

}  // namespace

GemmKernel find_gemm_kernel(DType dtype, Epilogue epilogue, int tile_width) {
  return dtype == DType::float16 ? with_epilogue<DType::float16>(epilogue, tile_width)
                                 : with_epilogue<DType::bfloat16>(epilogue, tile_width);
}

}  // namespace griffin::nn::hopper
