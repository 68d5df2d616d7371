// The kernels that read token ids or positions: the embedding's gather, the KV cache's append, and
// RoPE (Su et al., 2021). A thread takes one 16-byte pack, or one element where the operands are
// not aligned; in RoPE, two. It works out its addresses before its PDL wait.
#include "core/partition.h"
#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/common/cuda/rotation.cuh"
#include "nn/common/element_bits.h"
#include "nn/elementwise/plan.h"

namespace griffin::nn::elementwise {
namespace {

constexpr std::int64_t kMostBlocks = 1 << 30;

/// Up to this size, a decoding step's rope is soonest done with one angle a thread.
constexpr std::int64_t kMostUnpackedElements = 1 << 15;

/// Calls `work(item)` for this thread's items below `count`: one, unless the grid is at its limit.
/// `work` must call `pdl_sync` itself.
template <class Work>
__device__ void for_own_items(std::int64_t count, const Work& work) {
#pragma unroll 1
  for (std::int64_t item = std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; item < count;
       item += std::int64_t{gridDim.x} * kBlockThreads) {
    work(item);
  }
}

/// Takes the innermost coordinate off `item`.
__device__ std::int64_t take(std::int64_t& item, std::int64_t extent) {
  const std::int64_t coordinate = item % extent;
  item /= extent;
  return coordinate;
}

/// How a row, or half of one, is divided into items.
struct Items {
  std::int64_t count;
  std::int64_t per_row;
  int elements;  ///< In each.
};

Items items_of(std::int64_t rows, std::int64_t columns, DType dtype, bool in_packs) {
  const int elements = in_packs ? kVectorBytes / element_size(dtype) : 1;
  return {rows * (columns / elements), columns / elements, elements};
}

core::cuda::Launch launch_over(std::string_view operation, std::string_view kernel,
                               const Items& items, StreamView stream) {
  return {.operation = operation,
          .kernel = kernel,
          .grid = dim3(std::min(core::ceil_div(items.count, kBlockThreads), kMostBlocks)),
          .block = kBlockThreads,
          .stream = stream};
}

template <class Bits>
__global__ void __launch_bounds__(kBlockThreads)
    lookup_kernel(const __grid_constant__ Lookup job, Items items) {
  for_own_items(items.count, [&](std::int64_t row) {
    const std::int64_t column = take(row, items.per_row) * items.elements;
    cuda::pdl_sync();
    const std::int64_t id = job.ids[row];
    Bits bits;
    if (id >= 0 && id < job.table_rows) {
      bits = *reinterpret_cast<const Bits*>(job.table + id * job.row_stride +
                                            column * job.element_stride);
    } else {
      memset(&bits, 0xff, sizeof bits);  // NaN in every type.
    }
    const std::int64_t offset = (row * job.out.pitch + column) * element_size(job.out.dtype);
    *reinterpret_cast<Bits*>(static_cast<std::byte*>(job.out.data) + offset) = bits;
  });
}

template <class Bits>
__global__ void __launch_bounds__(kBlockThreads)
    append_kernel(const __grid_constant__ Append job, Items items) {
  for_own_items(items.count, [&](std::int64_t sequence) {
    const std::int64_t element = take(sequence, items.per_row) * items.elements;
    const std::int64_t token = take(sequence, job.shape.length);
    const std::int64_t head = take(sequence, job.shape.heads);
    const std::byte* k = job.sources[0].at(sequence, head, token, element);
    const std::byte* v = job.sources[1].at(sequence, head, token, element);
    std::byte* k_slot = job.caches[0].at(0, head, 0, element);
    std::byte* v_slot = job.caches[1].at(0, head, 0, element);
    const std::int32_t* position = job.positions.address_of(sequence);
    std::int64_t end = job.capacity - token;
    cuda::pdl_sync_after(k, v, k_slot, v_slot, position, end);

    const Bits bits[] = {*reinterpret_cast<const Bits*>(k), *reinterpret_cast<const Bits*>(v)};
    const std::int64_t first = job.positions.read(position);
    if (first < -token || first >= end) return;  // Their sum could overflow.
    *reinterpret_cast<Bits*>(k_slot + job.offset_of(0, sequence, first + token)) = bits[0];
    *reinterpret_cast<Bits*>(v_slot + job.offset_of(1, sequence, first + token)) = bits[1];
  });
}

/// Two packs hold kCount pairs: one element of each in either pack, or else side by side.
template <class Element, int kCount>
__device__ __forceinline__ void rotate_packs(cuda::Pack<Element, kCount> (&packs)[2],
                                             const cuda::Floats<kCount>& sines,
                                             const cuda::Floats<kCount>& cosines,
                                             bool interleaved) {
  cuda::Floats<kCount> values[] = {packs[0].floats(), packs[1].floats()};
  if (interleaved) {
#pragma unroll
    for (int i = 0; i < 2 * kCount; i += 2) {
      cuda::rotate_pair(values[i / kCount][i % kCount], values[(i + 1) / kCount][(i + 1) % kCount],
                        sines[i / 2], cosines[i / 2]);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      cuda::rotate_pair(values[0][i], values[1][i], sines[i], cosines[i]);
  }
  packs[0] = cuda::Pack<Element, kCount>::rounded(values[0]);
  packs[1] = cuda::Pack<Element, kCount>::rounded(values[1]);
}

/// The elements that a partial rotation only copies are dealt out as interleaved pairs are.
template <class Element, int kCount>
__global__ void __launch_bounds__(kBlockThreads)
    rope_kernel(const __grid_constant__ Rope job, Items items, std::int64_t head_groups) {
  using Values = cuda::Pack<Element, kCount>;
  constexpr std::int64_t kElementBytes = sizeof(Element);
  for_own_items(items.count, [&](std::int64_t sequence) {
    const std::int64_t pair = take(sequence, items.per_row) * kCount;
    const std::int64_t token = take(sequence, job.shape.length);
    std::int64_t head = take(sequence, head_groups);
    const bool turns = pair < job.pairs;
    const bool adjacent = job.interleaved || !turns;
    const std::int64_t first = adjacent ? 2 * pair : pair;
    std::int64_t gap = adjacent ? kCount : job.pairs;
    const auto* x = reinterpret_cast<const Element*>(job.x.at(sequence, head, token, first));
    auto* out = reinterpret_cast<Element*>(job.out.at(sequence, head, token, first));
    const std::int32_t* place = job.positions.address_of(sequence * job.shape.length + token);
    const float* frequencies = job.frequencies + (turns ? pair : 0);
    cuda::pdl_sync_after(gap, x, out, place, frequencies);

    Values packs[] = {Values::load(x), Values::load(x + gap)};
    const auto position = static_cast<float>(job.positions.read(place));
    cuda::Floats<kCount> sines;
    cuda::Floats<kCount> cosines;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      cuda::sine_and_cosine(position * frequencies[i], sines[i], cosines[i]);
      sines[i] *= job.scale;
      cosines[i] *= job.scale;
    }
#pragma unroll 1
    while (true) {
      if (turns) rotate_packs(packs, sines, cosines, job.interleaved);
      packs[0].store(out);
      packs[1].store(out + gap);

      head += head_groups;
      if (head >= job.shape.heads) break;
      x += head_groups * job.x.head_stride / kElementBytes;
      out += head_groups * job.out.head_stride / kElementBytes;
      packs[0] = Values::load(x);
      packs[1] = Values::load(x + gap);
    }
  });
}

/// Returns `choose(Bits{})`, for an integer type as large as an item.
template <class Choose>
auto for_item_bits(std::string_view operation, DType dtype, bool in_packs, const Choose& choose) {
  if (in_packs) return choose(uint4{});
  return core::dispatch(operation, core::kFloatTypes, dtype, [&]<DType kType>(core::Tag<kType>) {
    return choose(ElementBits<kType>{});
  });
}

}  // namespace

void run_on_gpu(std::string_view operation, const Lookup& job, StreamView stream) {
  const bool in_packs = moves_in_packs(job);
  const Items items = items_of(job.out.rows, job.out.columns, job.out.dtype, in_packs);
  const auto kernel = for_item_bits(operation, job.out.dtype, in_packs,
                                    []<class Bits>(Bits) { return lookup_kernel<Bits>; });
  cuda::launch_with_pdl(launch_over(operation, "lookup", items, stream), kernel, job, items);
}

void run_on_gpu(std::string_view operation, const Append& job, StreamView stream) {
  const bool in_packs = moves_in_packs(job);
  const auto [batch, heads, length, head_dim] = job.shape;
  const Items items = items_of(batch * heads * length, head_dim, job.dtype, in_packs);
  const auto kernel = for_item_bits(operation, job.dtype, in_packs,
                                    []<class Bits>(Bits) { return append_kernel<Bits>; });
  cuda::launch_with_pdl(launch_over(operation, "append", items, stream), kernel, job, items);
}

void run_on_gpu(std::string_view operation, const Rope& job, StreamView stream) {
  const auto [batch, heads, length, head_dim] = job.shape;
  const bool few_angles = length == 1 && batch * heads * head_dim <= kMostUnpackedElements;
  const bool in_packs = moves_in_packs(job) && !few_angles;
  const std::int64_t head_groups = core::ceil_div(heads, heads_per_thread(job.shape));
  const std::int64_t pairs = job.x.data == job.out.data ? job.pairs : head_dim / 2;
  const Items items = items_of(batch * head_groups * length, pairs, job.dtype, in_packs);
  const auto kernel =
      core::dispatch(operation, core::kFloatTypes, job.dtype, [&]<DType kType>(core::Tag<kType>) {
        using Element = core::cuda::Element<kType>;
        return in_packs ? rope_kernel<Element, cuda::kFullPack<Element>> : rope_kernel<Element, 1>;
      });
  cuda::launch_with_pdl(launch_over(operation, "rope", items, stream), kernel, job, items,
                        head_groups);
}

}  // namespace griffin::nn::elementwise
