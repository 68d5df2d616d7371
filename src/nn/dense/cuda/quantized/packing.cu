// The kernels that make a quantised weight, and that expand it to memory. A thread takes one group,
// or one slice (slices.h).
#include "nn/common/cuda/packs.cuh"
#include "nn/common/cuda/pdl_launch.cuh"
#include "nn/dense/cuda/quantized/slices.h"
#include "nn/dense/quantized/backends.h"
#include "nn/dense/quantized/quantizer.h"

namespace griffin::nn::cuda {
namespace {

using quantized::Planes;
using tiled::kSliceColumns;
using tiled::Layout;

constexpr std::string_view kOperation = "PackedWeight";
constexpr int kThreads = 128;

core::cuda::Launch launch_over(std::string_view operation, std::string_view kernel,
                               std::int64_t items, StreamView stream) {
  return {.operation = operation,
          .kernel = kernel,
          .grid = static_cast<unsigned>(core::ceil_div(items, kThreads)),
          .block = kThreads,
          .stream = stream};
}

__device__ std::int64_t own_item() { return std::int64_t{blockIdx.x} * kThreads + threadIdx.x; }

template <class Element>
__global__ void __launch_bounds__(kThreads)
    quantize_kernel(ConstMatrix weight, const __grid_constant__ Planes out) {
  const std::int64_t row = own_item() / out.groups;
  if (row >= out.rows) return;
  quantized::quantize_group(row_of<Element>(weight, row), row, own_item() % out.groups, out);
}

__global__ void __launch_bounds__(kThreads)
    pack_kernel(const __grid_constant__ Planes planes, Layout layout, std::uint8_t* out) {
  const std::int64_t slices = layout.k_tiles * tiled::kSlices;
  const std::int64_t pair = own_item() / slices;
  if (pair >= layout.strips * tiled::kOctet) return;
  tiled::pack_slice(planes, layout, pair / tiled::kOctet * tiled::kStripRows + pair % tiled::kOctet,
                    own_item() % slices, out);
}

template <class Element>
__device__ __forceinline__ void store_slice(const float (&values)[kSliceColumns], const Matrix& out,
                                            std::int64_t row, std::int64_t column) {
  constexpr int kPack = kFullPack<Element>;
  Element* const to = row_of<Element>(out, row) + column;
  if (out.pitch % kPack != 0 || column + kSliceColumns > out.columns) {
#pragma unroll
    for (int i = 0; i < kSliceColumns; ++i) {
      if (column + i < out.columns) to[i] = Element(values[i]);
    }
    return;
  }
#pragma unroll
  for (int first = 0; first < kSliceColumns; first += kPack) {
    Floats<kPack> floats;
#pragma unroll
    for (int i = 0; i < kPack; ++i) floats[i] = values[first + i];
    Pack<Element>::rounded(floats).store(to + first);
  }
}

__global__ void __launch_bounds__(kThreads)
    expand_kernel(ConstMatrix weight, Layout layout,
                  const __grid_constant__ std::optional<Indices> ids, Matrix out) {
  const std::int64_t slices = core::ceil_div(out.columns, kSliceColumns);
  std::int64_t row = own_item() / slices;
  std::int64_t slice = own_item() % slices;
  pdl_sync_after(row, slice);
  if (row >= out.rows) return;
  const std::int64_t id = ids ? (*ids)[row] : row;
  float values[kSliceColumns];
  if (id >= 0 && id < weight.rows) {
    tiled::expand_slice(static_cast<const std::uint8_t*>(weight.data), layout, id, slice, values);
  } else {
    memset(values, 0xff, sizeof values);  // NaN.
  }
  const std::int64_t column = slice * kSliceColumns;
  if (out.dtype == DType::float32) return store_slice<float>(values, out, row, column);
  if (out.dtype == DType::float16) return store_slice<__half>(values, out, row, column);
  store_slice<__nv_bfloat16>(values, out, row, column);
}

}  // namespace

void quantize(const ConstMatrix& weight, const Planes& out, Device device, StreamView stream) {
  const core::cuda::DeviceScope scope(kOperation, device);
  const auto kernel = core::dispatch(
      kOperation, core::kFloatTypes, weight.dtype, []<DType kType>(core::Tag<kType>) {
        return &quantize_kernel<typename core::HostStorage<kType>::type>;
      });
  core::cuda::launch(launch_over(kOperation, "quantize", out.rows * out.groups, stream), kernel,
                     weight, out);
}

Buffer pack(const Planes& planes, Device device, StreamView stream) {
  const Layout layout(planes.format, planes.rows, planes.columns);
  Buffer packed(layout.bytes(), device);
  const core::cuda::DeviceScope scope(kOperation, device);
  const std::int64_t items = layout.strips * tiled::kOctet * layout.k_tiles * tiled::kSlices;
  core::cuda::launch(launch_over(kOperation, "pack_quantized", items, stream), pack_kernel, planes,
                     layout, static_cast<std::uint8_t*>(packed.data()));
  return packed;
}

void expand(const quantized::Expansion& expansion, StreamView stream) {
  const auto& [operation, device, weight, format, ids, out] = expansion;
  const core::cuda::DeviceScope scope(operation, device);
  const std::int64_t items = out.rows * core::ceil_div(out.columns, kSliceColumns);
  launch_with_pdl(launch_over(operation, "expand_quantized", items, stream), expand_kernel, weight,
                  Layout(format, weight.rows, weight.columns), ids, out);
}

}  // namespace griffin::nn::cuda
