#include "capi/call.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <string>

#include "capi/cuda/pointers.h"
#include "core/arguments.h"
#include "core/fail.h"
#include "core/gpu.h"

namespace griffin::capi {
namespace {

static_assert(GRIFFIN_MAX_RANK == Dims::kMaxRank);
static_assert(GRIFFIN_BOOLEAN == kDTypeTraits.size(), "Each DType needs a constant.");

constexpr std::size_t kLargestStruct = 4096;
constexpr std::int64_t kAddressSpace = std::int64_t{1} << 56;

/// Until then CUDA is not asked about pointers, so a program on the CPU never starts it.
std::atomic<bool> has_named_gpu = false;

/// A wild value is not shown: if keys were passed in place of a struct, it is part of one.
std::string shown(std::int64_t value) {
  return value > -1000 && value < 1000 ? std::to_string(value) : "far out of range";
}

}  // namespace

griffin_device to_c(Device device) {
  if (device.is_cpu()) return {GRIFFIN_CPU, 0};
  has_named_gpu = true;
  return {GRIFFIN_CUDA, device.index()};
}

void Call::check_not_null(Name name, const void* pointer) const {
  if (pointer == nullptr) core::fail(function_, "{} is null", name);
}

void Call::check_range(Name name, std::int64_t value, std::int64_t least, std::int64_t most) const {
  if (value >= least && value <= most) return;
  core::fail(function_, "{} is {}, but must be from {} to {}", name, shown(value), least, most);
}

void Call::check_array(Name name, const void* data, std::int64_t count, std::size_t size) const {
  if (count < 0 || count > kAddressSpace / static_cast<std::int64_t>(size)) {
    core::fail(function_, "the count of {} is {}", name, shown(count));
  }
  if (count > 0) check_not_null(name, data);
}

void Call::check_kind(Name name, const void* handle, const void* kind) const {
  check_not_null(name, handle);
  if (std::memcmp(handle, &kind, sizeof kind) == 0) return;
  core::fail(function_, "{} is not a handle of that kind", name);
}

Device Call::device(Name name, griffin_device device) const {
  if (device.type == GRIFFIN_CPU && device.index == 0) return Device::cpu();
  if (device.type != GRIFFIN_CUDA || device.index < 0) {
    core::fail(function_, "{} names no device: its type is {} and its index {}", name,
               shown(device.type), shown(device.index));
  }
  const Device gpu = core::require_gpu(function_, Device::cuda(device.index)).device;
  if (!has_named_gpu) has_named_gpu = true;  // Threads would contend for a store in every call.
  return gpu;
}

DType Call::dtype(Name name, griffin_dtype dtype) const {
  if (dtype < GRIFFIN_FLOAT32 || dtype > GRIFFIN_BOOLEAN) {
    core::fail(function_, "{} names no element type: it is {}", name, shown(dtype));
  }
  return static_cast<DType>(dtype - GRIFFIN_FLOAT32);
}

void Call::check_reach(Name name, const TensorView& view) const {
  double bytes = 0;  // An integer could overflow.
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    bytes += std::abs(static_cast<double>(view.strides[axis])) *
             static_cast<double>((view.shape[axis] - 1) * element_size(view.dtype));
  }
  if (bytes < static_cast<double>(kAddressSpace)) return;
  core::fail(function_, "{} has a shape and strides that reach beyond any memory", name);
}

void Call::check_place(Name name, const void* data, Device device) const {
  if constexpr (core::kCudaBuilt) {
    if (has_named_gpu) cuda::check_pointer(function_, name, data, device);
  }
}

TensorView Call::tensor(Name name, const griffin_tensor* tensor) const {
  const griffin_tensor& given = required(name, tensor);
  if (given.rank < 0 || given.rank > GRIFFIN_MAX_RANK) {
    core::fail(function_, "{}'s rank is {}, but must be from 0 to {}", name, shown(given.rank),
               Dims::kMaxRank);
  }
  const auto rank = static_cast<std::size_t>(given.rank);
  const Dims shape(std::span(given.shape, rank));
  TensorView view(given.data, dtype(name, given.dtype), shape, shape, device(name, given.device));
  core::check_view(function_, name, view);  // So that the strides cannot overflow.
  view.strides =
      given.strides == nullptr ? contiguous_strides(shape) : Dims(std::span(given.strides, rank));
  if (view.numel() == 0) return view;
  check_reach(name, view);
  check_place(name, view.data, view.device);
  return view;
}

std::optional<TensorView> Call::tensor_or_null(Name name, const griffin_tensor* tensor) const {
  if (tensor == nullptr) return std::nullopt;
  return this->tensor(name, tensor);
}

Workspace Call::workspace(const griffin_workspace* workspace) const {
  constexpr Name kName = "workspace";
  if (workspace == nullptr) return {};
  check_array(kName, workspace->data, workspace->size, 1);
  const Workspace lent(workspace->data, workspace->size, device(kName, workspace->device));
  if (lent.size > 0) check_place(kName, lent.data, lent.device);
  return lent;
}

float* Call::host_floats(Name name, const griffin_tensor* tensor, const Dims& shape) const {
  const TensorView view = this->tensor(name, tensor);
  core::check_same_device(function_, name, view, "the result", Device::cpu());
  core::check_dtype(function_, name, view, DType::float32);
  core::check_shape(function_, name, view, shape);
  core::check_contiguous(function_, name, view);
  return static_cast<float*>(view.data);
}

/// Every such struct grows by whole words, so no size cuts a field in two.
std::size_t Call::size_of(Name name, const void* given) const {
  check_not_null(name, given);
  std::size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size == 0 || size % sizeof size != 0 || size > kLargestStruct) {
    core::fail(function_, "the struct_size of {} is {}, but must be the struct's sizeof", name,
               shown(static_cast<std::int64_t>(size)));
  }
  return size;
}

void Call::read_struct(Name name, const void* given, void* known, std::size_t known_size) const {
  const std::span bytes(static_cast<const char*>(given), size_of(name, given));
  const std::size_t shared = std::min(bytes.size(), known_size);
  if (std::ranges::any_of(bytes.subspan(shared), [](char byte) { return byte != 0; })) {
    core::fail(ErrorCode::unsupported, function_,
               "{} sets a field that was added after this library's release, {}", name,
               griffin_version());
  }
  std::memcpy(known, given, shared);
}

void Call::write_struct(Name name, void* given, const void* known, std::size_t known_size) const {
  const std::size_t size = size_of(name, given);
  std::memset(given, 0, size);
  std::memcpy(given, known, std::min(size, known_size));
  std::memcpy(given, &size, sizeof size);
}

}  // namespace griffin::capi
