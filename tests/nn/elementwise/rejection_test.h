#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <list>

#include "griffin/tensor.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin::test {

/// For calls that must be rejected: no tensor that it hands out may be written.
class RejectionTest : public testing::Test {
 protected:
  TensorView tensor(const Dims& shape, DType dtype = DType::float32) {
    const TensorView like(nullptr, dtype, shape);
    return memory_.emplace_back(like.numel() * element_size(dtype), Device::cpu())
        .view(dtype, shape);
  }

  /// Starts one element later, and so overlaps `view` without being it.
  static TensorView shifted(TensorView view) {
    view.data = static_cast<std::byte*>(view.data) + element_size(view.dtype);
    return view;
  }

  static TensorView on_gpu(TensorView view) {
    view.device = Device::cuda();
    return view;
  }

  void TearDown() override {
    for (const GuardedBuffer& buffer : memory_) {
      EXPECT_THAT(buffer.read(), testing::Each(GuardedBuffer::kPoison));
    }
  }

 private:
  std::list<GuardedBuffer> memory_;
};

}  // namespace griffin::test

#define GRIFFIN_EXPECT_ERROR(call, text) \
  EXPECT_THAT([&] { call; }, ::griffin::test::fails_with(text))
