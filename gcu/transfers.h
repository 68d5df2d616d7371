/// Moving floats between memories, and streaming a span through L1.
#pragma once

#include <tops.h>
#include <tops/tops_runtime.h>

#include "plan.h"

namespace griffin::gcu {

using Space = decltype(tops::Global);

struct Address {
  Space space;
  float* data;
};

__device__ __forceinline__ int smaller(int left, int right) { return left < right ? left : right; }

__device__ __forceinline__ void copy(tops_dte_ctx_t& context, Address to, Address from, int count) {
  int shape[] = {count};
  tops::mdspan destination(to.space, to.data, shape);
  tops::mdspan source(from.space, from.data, shape);
  tops::memcpy(context, destination, source);
}

__device__ __forceinline__ tops::event copy_async(tops_dte_ctx_t& context, Address to, Address from,
                                                  int count) {
  int shape[] = {count};
  tops::mdspan destination(to.space, to.data, shape);
  tops::mdspan source(from.space, from.data, shape);
  return tops::memcpy_async(context, destination, source);
}

/// Contexts that are made once, and last for a scope.
template <int kCount>
class Contexts {
 public:
  __device__ Contexts() {
    for (int index = 0; index < kCount; ++index) contexts_[index].init();
  }
  __device__ ~Contexts() {
    for (int index = 0; index < kCount; ++index) contexts_[index].destroy();
  }
  __device__ tops_dte_ctx_t& operator[](int index) { return contexts_[index]; }

 private:
  tops_dte_ctx_t contexts_[kCount > 0 ? kCount : 1];
};

/// A buffer's transfer, if it has one in flight. This is what makes it one wait a transfer.
class Pending {
 public:
  __device__ void start(tops::event event) {
    event_ = event;
    in_flight_ = true;
  }
  __device__ void finish() {
    if (in_flight_) tops::wait(event_);
    in_flight_ = false;
  }

 private:
  tops::event event_;
  bool in_flight_ = false;
};

/// Calls work(tile, count) on each tile of a span of global memory, in order, and writes the tile
/// to `output` afterwards if Work::kWritesBack. `l1` holds the buffers.
template <typename Work>
__device__ void for_each_tile(float* input, float* output, int count, Tiling tiling, float* l1,
                              Work& work) {
  if (count == 0) return;
  if (tiling.buffers == 1) {
    Contexts<1> context;
    copy(context[0], {tops::Private, l1}, {tops::Global, input}, count);
    work(l1, count);
    if (Work::kWritesBack) copy(context[0], {tops::Global, output}, {tops::Private, l1}, count);
    return;
  }

  // At most two loads are in flight, but the last three stores can be.
  Contexts<2> load_contexts;
  Contexts<Work::kWritesBack ? 3 : 0> store_contexts;
  Pending loads[3];
  Pending stores[3];
  const int tiles = (count - 1) / tiling.tile + 1;
  const auto size_of = [&](int tile) { return smaller(tiling.tile, count - tile * tiling.tile); };
  const auto request = [&](int tile) {
    if (tile >= tiles) return;
    const int slot = tile % tiling.buffers;
    stores[slot].finish();
    loads[slot].start(copy_async(load_contexts[tile % 2], {tops::Private, l1 + slot * tiling.tile},
                                 {tops::Global, input + tile * tiling.tile}, size_of(tile)));
  };
  // A third buffer is either draining a store during the work, or free to fill already.
  const bool has_free_buffer = tiling.buffers == 3 && !Work::kWritesBack;

  request(0);
  request(1);
  for (int tile = 0; tile < tiles; ++tile) {
    const int slot = tile % tiling.buffers;
    float* buffer = l1 + slot * tiling.tile;
    loads[slot].finish();
    if (has_free_buffer) request(tile + 2);
    work(buffer, size_of(tile));
    if (Work::kWritesBack) {
      stores[slot].start(copy_async(store_contexts[slot],
                                    {tops::Global, output + tile * tiling.tile},
                                    {tops::Private, buffer}, size_of(tile)));
    }
    if (!has_free_buffer) request(tile + 2);
  }
  for (Pending& store : stores) store.finish();
}

}  // namespace griffin::gcu
