#include <future>
#include <vector>

#include "griffin/nn/dense.h"
#include "nn/placed_tensor.h"
#include "support/devices.h"

namespace griffin::test {
namespace {

using CudaLinear = CudaTest;

// One GEMV kernel serves 1 row and 8, with different amounts of shared memory. Its limit on that is
// common to all threads, and lowering it fails about one launch in 20,000.
TEST_F(CudaLinear, LargeNumbersOfCallsFromSeveralThreads) {
  constexpr int kThreads = 8;
  constexpr int kCalls = 10'000;
  constexpr std::int64_t kWidth = 512;
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const reference::HostMatrix weight = reference::random_weight(dtype, kWidth, kWidth, 1);
    const PlacedTensor placed_weight(weight, kGpu);
    const auto call_repeatedly = [&](int thread) {
      const std::int64_t rows = thread % 2 == 0 ? 1 : 8;
      const reference::HostMatrix x = reference::random_matrix(dtype, rows, kWidth, 1, 2 + thread);
      const PlacedTensor placed_x(x, kGpu);
      const auto out = PlacedTensor::output(dtype, rows, kWidth, kGpu);
      const Stream stream(kGpu);
      for (int call = 0; call < kCalls; ++call) {
        nn::linear(placed_x.view(), placed_weight.view(), {}, out.view(), {}, {}, stream);
      }
      stream.synchronize();
      return reference::find_mismatches(out.read(),
                                        reference::linear(reference::exact_rows(x), weight));
    };
    std::vector<std::future<std::string>> threads;
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.push_back(std::async(std::launch::async, call_repeatedly, thread));
    }
    for (auto& mismatches : threads) EXPECT_EQ(mismatches.get(), "");
  }
}

}  // namespace
}  // namespace griffin::test
