#include "griffin/buffer.h"

#include <numeric>

#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin {
namespace {

using BufferTest = test::DeviceTest;
GRIFFIN_ON_EVERY_DEVICE(BufferTest);

TEST_P(BufferTest, KeepsWhatWasCopiedIntoIt) {
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 0.0F);
  EXPECT_EQ(test::GuardedBuffer(values, device()).read<float>(), values);
}

}  // namespace
}  // namespace griffin
