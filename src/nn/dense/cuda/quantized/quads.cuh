#pragma once

#include "nn/common/cuda/packs.cuh"

namespace griffin::nn::tiled {

/// Four adjacent 16-bit elements, which an epilogue's thread moves in one access.
template <class Element>
struct Quad {
  uint2 bits;

  __device__ static Quad load(const Element* from) {
    return {*reinterpret_cast<const uint2*>(from)};
  }

  __device__ static Quad rounded(const float* four) {
    return {{cuda::Pair<Element>::narrow(four[0], four[1]),
             cuda::Pair<Element>::narrow(four[2], four[3])}};
  }

  __device__ void store(Element* to) const { *reinterpret_cast<uint2*>(to) = bits; }

  __device__ float operator[](int index) const {
    const float2 pair = cuda::Pair<Element>::widen(index < 2 ? bits.x : bits.y);
    return index % 2 == 0 ? pair.x : pair.y;
  }
};

}  // namespace griffin::nn::tiled
