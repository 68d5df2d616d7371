#include "ec/cuda/block_inverse_probe.h"
#include "ec/cuda/shape.h"
#include "ec/math/fixture.h"
#include "support/guarded_buffer.h"

namespace griffin::test {
namespace {

using ec::cuda::kBlockThreads;
using ec::cuda::kWarpSize;

using CudaBlockInverse = CudaTest;

TEST_F(CudaBlockInverse, MatchesBigNumbersInEveryLane) {
  constexpr unsigned kBlocks = 3;
  std::vector<Number> numbers = std::vector<Number>{1, 2, kP - 1, kP + 1, power_of_two(256) - 1} +
                                streaky_numbers(kBlockThreads, 1) +
                                random_numbers(kBlocks * kBlockThreads, 2);
  std::erase_if(numbers, [](const Number& number) { return mod(number, kP) == 0; });
  numbers.resize(std::size_t{kBlocks} * kBlockThreads);
  std::vector<ec::VariableTimeField32> values;
  values.reserve(numbers.size());
  for (const Number& number : numbers) values.push_back({to_words(number)});

  GuardedBuffer in(values, kGpu);
  GuardedBuffer out(std::vector<SharedProducts>(values.size()), kGpu);
  probe_block_inverse(static_cast<ec::VariableTimeField32*>(in.data()),
                      static_cast<SharedProducts*>(out.data()), kBlocks);
  const auto results = out.read<SharedProducts>();

  const auto residue = [](const ec::VariableTimeField32& value) {
    return mod(to_number(value.words), kP);
  };
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Number others = 1;
    for (std::size_t distance = 1; distance < kWarpSize; ++distance) {
      others = mod(others * numbers[i ^ distance], kP);
    }
    ASSERT_EQ(residue(results[i].of_other_lanes), others) << "thread " << i;
    ASSERT_EQ(residue(results[i].of_warp), mod(others * numbers[i], kP)) << "thread " << i;
    ASSERT_EQ(residue(results[i].inverse), inverse_mod_p(numbers[i])) << "thread " << i;
    ASSERT_EQ(residue(results[i].inverse_of_inverse), mod(numbers[i], kP)) << "thread " << i;
  }
}

}  // namespace
}  // namespace griffin::test
