/// Numbers and points in a GPU's memory. A thread's private arrays are interleaved with its
/// neighbours', so that a warp's accesses coalesce.
#pragma once

#include "ec/cuda/shape.h"
#include "ec/math/field32.h"
#include "ec/math/windows.h"

namespace griffin::ec::cuda {

/// A number from two 16-byte halves, `stride` apart.
__device__ __forceinline__ Uint256 load_halves(const uint4* source, int stride = 1) {
  const uint4 low = source[0];
  const uint4 high = source[stride];
  return {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
}

__device__ __forceinline__ void store_halves(uint4* destination, const Uint256& value,
                                             int stride = 1) {
  destination[0] = {value[0], value[1], value[2], value[3]};
  destination[stride] = {value[4], value[5], value[6], value[7]};
}

/// An entry is four 16-byte quarters.
inline constexpr int kQuarters = sizeof(TableEntry) / sizeof(uint4);

__device__ __forceinline__ TableEntry load_entry(const void* source) {
  const auto* quarters = static_cast<const uint4*>(source);
  return {load_halves(quarters), load_halves(quarters + 2)};
}

__device__ __forceinline__ void store_entry(TableEntry* destination, const TableEntry& entry) {
  auto* quarters = reinterpret_cast<uint4*>(destination);
  store_halves(quarters, entry.x);
  store_halves(quarters + 2, entry.y);
}

/// A lane's field elements in a piece of device memory that its warp owns.
template <class Field>
class ScratchColumn {
 public:
  __device__ explicit ScratchColumn(void* piece)
      : start_(static_cast<uint4*>(piece) + threadIdx.x % kWarpSize) {}

  [[nodiscard]] __device__ Field get(int i) const {
    return {load_halves(start_ + 2 * i * kWarpSize, kWarpSize)};
  }

  __device__ void put(int i, const Field& value) const {
    store_halves(start_ + 2 * i * kWarpSize, value.words, kWarpSize);
  }

 private:
  uint4* start_;
};

/// Words in shared memory, which unlike registers can be indexed at run time. Wiped at its end.
template <int N>
class SharedColumn {
 public:
  using Storage = Word[N][kBlockThreads];

  __device__ explicit SharedColumn(Storage& storage) : start_(&storage[0][threadIdx.x]) {}
  SharedColumn(const SharedColumn&) = delete;
  SharedColumn& operator=(const SharedColumn&) = delete;
  __device__ ~SharedColumn() {
#pragma unroll
    for (int i = 0; i < N; ++i) static_cast<volatile Word&>((*this)[i]) = 0;
  }

  __device__ Word& operator[](unsigned i) const { return start_[i * kBlockThreads]; }

  __device__ void store(const Words<N>& words) const {
#pragma unroll
    for (int i = 0; i < N; ++i) (*this)[i] = words[i];
  }

  [[nodiscard]] __device__ Words<N> load() const {
    Words<N> words;
#pragma unroll
    for (int i = 0; i < N; ++i) words[i] = (*this)[i];
    return words;
  }

 private:
  Word* start_;
};

}  // namespace griffin::ec::cuda
