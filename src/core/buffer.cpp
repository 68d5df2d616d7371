#include "griffin/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <utility>

#include "core/arguments.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/scratch.h"

namespace griffin {
namespace {

using core::kHugePage;

void* allocate_on_host(std::int64_t bytes) {
  const std::int64_t alignment = bytes >= kHugePage ? kHugePage : core::kBufferAlignment;
  void* data = nullptr;
  if (posix_memalign(&data, alignment, bytes) != 0) {
    core::fail(ErrorCode::out_of_memory, "Buffer", "out of memory on cpu: {} bytes were asked for",
               bytes);
  }
  // Transparent huge pages spare key tables and weights their TLB misses. The kernel may decline.
  if (alignment == kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

void check_size(std::int64_t bytes) {
  if (bytes < 0) core::fail("Buffer", "the size is {} bytes, which is negative", bytes);
}

template <class View>
View checked_view(const View& view, std::int64_t capacity) {
  core::check_view("Buffer::view", "the tensor", view);
  if (core::size_in_bytes(view) > capacity) {
    core::fail("Buffer::view", "{} {} takes {} bytes, but the buffer has {}", to_string(view.dtype),
               to_string(view.shape), core::size_in_bytes(view), capacity);
  }
  return view;
}

}  // namespace

Buffer::Buffer(std::int64_t bytes, Device device) : size_(bytes), device_(device) {
  check_size(bytes);
  if (device.is_cuda()) {
    data_ = core::gpu::allocate("Buffer", device, bytes);
  } else if (bytes > 0) {
    data_ = allocate_on_host(bytes);
  }
}

Buffer Buffer::pinned(std::int64_t bytes) {
  check_size(bytes);
  Buffer buffer;
  buffer.data_ = core::gpu::allocate_pinned("Buffer::pinned", bytes);
  buffer.size_ = bytes;
  buffer.pinned_ = true;
  return buffer;
}

Buffer::Buffer(Buffer&& other) noexcept { swap(other); }

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  Buffer(std::move(other)).swap(*this);
  return *this;
}

Buffer::~Buffer() {
  if (data_ == nullptr) return;
  if (device_.is_cuda()) {
    core::gpu::release(device_, data_);
  } else if (pinned_) {
    core::gpu::release_pinned(data_);
  } else {
    std::free(data_);
  }
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  std::swap(device_, other.device_);
  std::swap(pinned_, other.pinned_);
}

TensorView Buffer::view(DType dtype, const Dims& shape) {
  return checked_view(TensorView(data_, dtype, shape, device_), size_);
}

ConstTensorView Buffer::view(DType dtype, const Dims& shape) const {
  return checked_view(ConstTensorView(data_, dtype, shape, device_), size_);
}

}  // namespace griffin
