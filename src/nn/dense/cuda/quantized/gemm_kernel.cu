// Hopper's GEMM with quantised weights: persistent and warp-specialised, with the weights as
// wgmma's A, which it takes from registers. That is the plan of CUTLASS's mixed-input kernels and
// Machete.
//
// A tile is 128 weight rows by 32 to 256 tokens. One producer warp loads the input by TMA, and
// three take turns at the weights, by bulk copies. Each of eight consumer warps has a strip. It
// expands half a step (fragments.cuh) while the wgmmas of the half before are in flight. If the
// input was rounded to fp8 (round_tokens.cuh), the tensor cores read the codes in shared memory.
//
// A cluster either multicasts the input, or divides K and adds up through distributed shared
// memory.
#include "core/cuda/ptx/mma.cuh"
#include "core/cuda/ptx/wgmma_quantized.cuh"
#include "core/scratch.h"
#include "nn/dense/cuda/quantized/fragments.cuh"
#include "nn/dense/cuda/quantized/gemm_pipeline.cuh"
#include "nn/dense/cuda/quantized/kernels.h"
#include "nn/dense/cuda/quantized/round_tokens.cuh"

namespace griffin::nn::tiled {
namespace {

#if GRIFFIN_HOPPER_CODE

/// A warp's weights for one step, as the A operands of its four wgmmas.
template <class Element, Codes kCodes, bool kOneStep>
class StepWeights {
  using Expand = Expander<Element, kCodes, kOneStep>;
  /// Only q6_k has a group for each slice.
  static constexpr int kGroups = kCodes == Codes::bytes ? 4 : 2;

 public:
  /// `tiles` are the block's, of which the warp takes that in `slot`.
  __device__ __forceinline__ StepWeights(const Expand& expander, const std::byte* tiles, int slot,
                                         const Layout& layout)
      : tile_(tiles + slot * tile_bytes(kCodes)) {
    words_[0] = load(0);
    if (kCodes != Codes::nibbles) words_[1] = load(1);
    const std::byte* record =
        tiles + kBlockStrips * tile_bytes(kCodes) + slot * layout.record_bytes;
    expander.load(groups_, [&](int i) {
      return GroupPlace{record, layout.pair_index(ptx::lane_index() / 4, i * kSlices / kGroups)};
    });
  }

  /// Only once the last step's wgmma `index` has ended, since it takes the same registers.
  [[nodiscard]] __device__ __forceinline__ Fragment fragment(int index) const {
    const bool is_one = kCodes == Codes::nibbles;
    const std::uint32_t* words =
        is_one ? &words_[0].pairs[index] : &words_[index / 2].pairs[index % 2 * 2];
    Group group = groups_[index * kGroups / kSlices];
    asm volatile("" : "+r"(group.scales));  // The compiler must not expand them any earlier.
    return Expand::expand(words[0], words[is_one ? 0 : 1], group);
  }

 private:
  /// With nibbles, a word of each slice. With bytes, of rows r and r + 8 of two slices.
  [[nodiscard]] __device__ __forceinline__ Fragment load(int index) const {
    const int row = ptx::lane_index() % kOctet;
    const int matrix = ptx::lane_index() / kOctet;
    const int offset = kCodes == Codes::nibbles
                           ? chunk_offset(row, matrix)
                           : matrix % 2 * kOctetBytes + chunk_offset(row, 2 * index + matrix / 2);
    Fragment words;
    ptx::ldmatrix(words.pairs, *reinterpret_cast<const uint4*>(tile_ + offset));
    return words;
  }

  const std::byte* tile_;
  Fragment words_[2];
  Group groups_[kGroups];
};

template <class Element, Codes kCodes, bool kFp8, bool kOneStep, int kWidest>
class Consumer {
 public:
  __device__ Consumer(const GemmArguments& arguments, SharedMemory<kWidest>& shared, int warp)
      : arguments_(arguments),
        shared_(shared),
        schedule_(arguments),
        expander_(arguments.layout, ptx::lane_index() / 4),
        warp_(warp),
        // With a gate, a warpgroup has two strips of each half.
        slot_(arguments.epilogue == Epilogue::swiglu ? warp / 2 % 2 * 4 + warp / 4 * 2 + warp % 2
                                                     : warp) {}

  __device__ __forceinline__ void run() {
    ptx::pdl_wait();
    while (schedule_.next()) {
      const int feature = schedule_.first_strip * kStripRows +
                          consumer() * ptx::kWgmmaM / weight_count(arguments_.epilogue);
      GemmEpilogue<Element, kFp8> epilogue(arguments_, schedule_.first_token, feature);
      const DirectEpilogue<Element, kFp8> direct(arguments_, schedule_.first_token, feature);
      const int half = slot_ / kHalfStrips;
      const int strip = min(schedule_.first_strip_of(half) + slot_ % kHalfStrips,
                            static_cast<int>(arguments_.layout.strips) - 1);
      const float2 scales = expander_.sum_scales(arguments_.weights[half] +
                                                 arguments_.layout.record_offset(0, strip));
      ptx::Accumulators<kWidest> acc;
      multiply(acc);
      if constexpr (kWidest == kWidestTile) {
        if (arguments_.is_direct) {
          direct.write(acc, scales, shared_.boxes[consumer()], 1 + consumer());
          continue;
        }
      }
      finish(acc, scales, epilogue);
    }
    // Shared memory has to outlive the TMA stores that read it.
    ptx::tma_store_wait<0>();
  }

 private:
  [[nodiscard]] __device__ int consumer() const { return warp_ / ptx::kWarpgroupWarps; }

  /// Each of these two starts a step's wgmmas, and calls `after_last` once the last step's have
  /// ended.
  template <int kWidth, class AfterLast>
  __device__ __forceinline__ void step_on_codes(ptx::Accumulators<kWidth>& acc,
                                                const std::byte* tiles, std::uint64_t input,
                                                const AfterLast& after_last) const {
    constexpr int kTileChunks = kBlockStrips * tile_bytes(kCodes) / kChunkBytes;
    const std::uint64_t codes =
        ptx::descriptor_of_64_byte_rows(tiles + consumer() * kHalfStrips * tile_bytes(kCodes));
    ptx::wgmma_fence();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      ptx::wgmma_fp8(acc, ptx::advanced(codes, i / 2 * kTileChunks + i % 2 * 2),
                     ptx::advanced(input, 2 * i));
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait<1>();
    after_last();
  }

  template <int kWidth, class AfterLast>
  __device__ __forceinline__ void step_on_expanded(ptx::Accumulators<kWidth>& acc,
                                                   const std::byte* tiles, std::uint64_t input,
                                                   const AfterLast& after_last) const {
    const StepWeights<Element, kCodes, kOneStep> weights(expander_, tiles, slot_,
                                                         arguments_.layout);
#pragma unroll
    for (int first = 0; first < 4; first += 2) {
      Fragment fragments[] = {weights.fragment(first), weights.fragment(first + 1)};
#pragma unroll
      for (int i = 0; i < 8; ++i) asm volatile("" : "+r"(fragments[i / 4].pairs[i % 4]));
      ptx::wgmma_fence();
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        ptx::wgmma_k_major<core::cuda::kDTypeOf<Element>>(
            acc, fragments[i].pairs, ptx::advanced(input, 2 * (first + i)), true);
      }
      ptx::wgmma_commit();
      ptx::wgmma_wait<1>();
      if (first == 0) after_last();
    }
  }

  /// The mainloop. A tile of half the width fills only the first accumulators.
  template <int kWidth = kWidest>
  __device__ __forceinline__ void multiply(ptx::Accumulators<kWidest>& result) {
    if constexpr (kWidth == kWidest) {
      if (arguments_.plan.width < kWidth) return multiply<kWidth / 2>(result);
    }
    SharedMemory<kWidest>& shared = ptx::with_known_address(shared_);
    const std::uint64_t first_input = shared.stages.descriptor(0, 0);
    const unsigned stage_chunks = static_cast<unsigned>(arguments_.stage_bytes) / kChunkBytes;
    const auto release = [&](Ring::Cursor at) {
      shared.ring.release_by_lane(at);
      if constexpr (kWidest == kWidestTile)
        shared.ring.release(at, schedule_.rank ^ 1, arguments_.plan.sharers - 1);
    };
    ptx::Accumulators<kWidth> acc{};
    ptx::fence_operand(acc);
    Ring::Cursor previous = cursor_;
    int step = 0;
    // A loop that might be skipped would make ptxas serialise the wgmmas.
#pragma unroll 1
    do {
      const std::byte* tiles = stage_at(arguments_, shared, cursor_) + kWidth * kRowBytes;
      const std::uint64_t input = ptx::advanced(first_input, cursor_.index * stage_chunks);
      shared.ring.wait_full(cursor_);
      const auto release_previous = [&] {
        if (step > 0) release(previous);
      };
      if constexpr (kFp8) {
        step_on_codes(acc, tiles, input, release_previous);
      } else {
        step_on_expanded(acc, tiles, input, release_previous);
      }
      previous = cursor_;
      cursor_.advance(arguments_.stages);
    } while (++step < schedule_.steps);
    ptx::wgmma_finish(acc);
    release(previous);
#pragma unroll
    for (int i = 0; i < kWidest / 2; ++i) result.values[i] = i < kWidth / 2 ? acc.values[i] : 0;
  }

  __device__ __forceinline__ void finish(const ptx::Accumulators<kWidest>& acc, float2 scales,
                                         GemmEpilogue<Element, kFp8>& epilogue) {
    const unsigned splits = arguments_.plan.splits;
    const int slabs = epilogue.slabs();
    if (splits > 1) {
      ptx::named_barrier_sync<kConsumers * kWarpgroupThreads>(1 + kConsumers);
#pragma unroll 1
      for (int i = 0; i < slabs; ++i) shared_.whole_tile[consumer()][i].store(i, acc, scales);
      __cluster_barrier_arrive();
      ptx::cluster_wait();
    }
#pragma unroll 1
    for (int i = 0; i < slabs; ++i) {
      const bool is_own = splits == 1 || (i * kBlockStrips + warp_) % splits == schedule_.rank;
      epilogue.write(i, is_own, [&]() -> const Slab& {
        if (splits > 1) return shared_.whole_tile[consumer()][i];
        Slab& slab = shared_.slabs[consumer()][turn_ ^= 1];
        slab.store(i, acc, scales);
        ptx::named_barrier_sync<kWarpgroupThreads>(1 + consumer());
        return slab;
      });
    }
    // Its shared memory has to outlive the other splits' reads.
    if (splits > 1) ptx::cluster_sync_relaxed();
  }

  const GemmArguments& arguments_;
  SharedMemory<kWidest>& shared_;
  Schedule schedule_;
  Expander<Element, kCodes, kOneStep> expander_;
  int warp_;
  int slot_;
  Ring::Cursor cursor_;
  int turn_ = 0;
};

#endif  // GRIFFIN_HOPPER_CODE

template <class Element, Codes kCodes, int kWidest, bool kFp8 = false, bool kOneStep = false>
__global__ void __launch_bounds__(kThreads, blocks_per_sm(kWidest))
    gemm_kernel([[maybe_unused]] const __grid_constant__ GemmArguments arguments) {
#if GRIFFIN_HOPPER_CODE
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<SharedMemory<kWidest>*>(memory);
  const int warp = ptx::warp_index();
  // Every lane of this block's consumers, and every warp of another sharer's.
  const int releases = kBlockStrips * (ptx::kWarpThreads + arguments.plan.sharers - 1);
  shared.ring.template initialize<kThreads / ptx::kWarpThreads>(warp, releases, 2,
                                                                arguments.stages);
  ptx::cluster_sync_after_init();
  if (warp < ptx::kWarpgroupWarps) {
    ptx::setmaxnreg_dec<kWidest == kWidestTile ? 40 : 32>();
    if (!ptx::elect_one()) return;
    if (warp == kWeightProducers) return produce_input(arguments, shared);
    produce_weights<kCodes, kFp8>(arguments, shared, warp);
  } else {
    ptx::setmaxnreg_inc<kWidest == kWidestTile ? 232 : 104>();
    Consumer<Element, kCodes, kFp8, kOneStep, kWidest>(arguments, shared,
                                                       warp - ptx::kWarpgroupWarps)
        .run();
  }
#else
  __trap();
#endif
}

/// `input` has rows of 128 bytes for each step.
template <int kWidest>
void launch_gemm(const Gemm& gemm, const Layout& layout, const GemmPlan& plan,
                 const ConstMatrix& input, const float* token_scales, StreamView stream) {
  const int strip_bytes =
      tile_bytes(layout.codes) + (plan.is_fp8 ? tile_bytes(layout.codes) : layout.record_bytes);
  const auto stage_bytes = static_cast<int>(core::round_up(
      plan.width * kRowBytes + kBlockStrips * strip_bytes, alignof(SharedMemory<kWidest>)));
  const Weight& first = gemm.epilogue == Epilogue::swiglu ? gemm.gate : gemm.weight;
  const GemmArguments arguments{
      .input = hopper::make_operand_maps(gemm.operation, input, 0, plan.width / plan.sharers,
                                         hopper::Read::ahead),
      .out_map = hopper::make_tensor_map(gemm.operation, gemm.out.as_const(), kBoxTokens,
                                         ptx::kWgmmaM, hopper::Read::exact),
      .weights = {static_cast<const std::byte*>(first.matrix.data),
                  static_cast<const std::byte*>(gemm.weight.matrix.data)},
      .token_scales = token_scales,
      .bias = gemm.bias,
      .residual = gemm.residual,
      .out = gemm.out,
      .layout = layout,
      .plan = plan,
      .epilogue = gemm.epilogue,
      .is_direct =
          gemm.epilogue == Epilogue::none && gemm.residual.data == nullptr && plan.splits == 1,
      .token_tiles = static_cast<int>(core::ceil_div(gemm.out.rows, plan.width)),
      .feature_units =
          static_cast<int>(core::ceil_div(feature_tiles(layout, gemm.epilogue), plan.sharers)),
      .steps = static_cast<int>(layout.k_tiles / step_tiles(plan.is_fp8)),
      .stages = std::min(int{sizeof(SharedMemory<kWidest>::stages)} / stage_bytes, kMostGemmStages),
      .stage_bytes = stage_bytes};
  const auto kernel =
      dispatch(gemm.operation, gemm.out.dtype, layout.codes,
               [&]<class Element, Codes kCodes>(Element, CodesTag<kCodes>) {
                 if constexpr (kCodes == Codes::fp8 && kWidest == kWidestTile) {
                   if (plan.is_fp8) return &gemm_kernel<Element, kCodes, kWidest, true>;
                 }
                 if constexpr (std::is_same_v<Element, __nv_bfloat16> && kCodes == Codes::nibbles) {
                   if (takes_one_step(gemm.out.dtype, layout))
                     return &gemm_kernel<Element, kCodes, kWidest, false, true>;
                 }
                 return &gemm_kernel<Element, kCodes, kWidest>;
               });
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = plan.is_fp8 ? "fp8_gemm" : "quantized_gemm",
                      .grid = static_cast<unsigned>(plan.blocks),
                      .block = kThreads,
                      .shared_bytes = sizeof(SharedMemory<kWidest>),
                      .stream = stream,
                      .cluster = static_cast<unsigned>(plan.splits * plan.sharers),
                      .pdl = true},
                     kernel, arguments);
}

}  // namespace

void run_gemm(const quantized::Product& product, const Layout& layout, const GemmPlan& plan,
              StreamView stream) {
  const Gemm& gemm = product.gemm;
  if (plan.width <= kWidestNarrowTile)
    return launch_gemm<kWidestNarrowTile>(gemm, layout, plan, gemm.input, nullptr, stream);
  if (!plan.is_fp8)
    return launch_gemm<kWidestTile>(gemm, layout, plan, gemm.input, nullptr, stream);

  const std::int64_t tokens = gemm.input.rows;
  const std::int64_t row_bytes = layout.k_tiles * kTileColumns;
  const std::int64_t bytes = tokens * (row_bytes + element_size(DType::float32));
  const core::Scratch scratch(gemm.operation, bytes, gemm.device, product.workspace_for(bytes),
                              stream);
  auto* const scales = reinterpret_cast<float*>(scratch.data() + tokens * row_bytes);
  const auto kernel = core::dispatch(gemm.operation, core::kHalfTypes, gemm.input.dtype,
                                     []<DType kType>(core::Tag<kType>) {
                                       return &round_tokens_kernel<core::cuda::Element<kType>>;
                                     });
  core::cuda::launch({.operation = gemm.operation,
                      .kernel = "round_tokens",
                      .grid = static_cast<unsigned>(tokens),
                      .block = kRoundingThreads,
                      .stream = stream,
                      .pdl = true},
                     kernel, gemm.input, reinterpret_cast<uint4*>(scratch.data()),
                     static_cast<int>(row_bytes / kChunkBytes), scales);
  // TMA sees two codes as one 16-bit element.
  launch_gemm<kWidestTile>(gemm, layout, plan,
                           {scratch.data(), gemm.input.dtype, tokens, row_bytes / 2}, scales,
                           stream);
}

}  // namespace griffin::nn::tiled
