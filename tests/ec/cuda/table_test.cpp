#include <algorithm>

#include "ec/cuda/backend.h"
#include "ec/math/big_endian.h"
#include "ec/support/oracle.h"
#include "support/devices.h"
#include "support/guarded_buffer.h"

namespace griffin::test {
namespace {

using CudaTable = CudaTest;

// Windows of one width and of two, odd and even, shorter than a block and longer.
TEST_F(CudaTable, HoldsEachOddMultiple) {
  for (const int widest : {4, 5, 7, 11, 16}) {
    const ec::WindowLayout layout(widest);
    GuardedBuffer memory(ec::table_bytes(layout), kGpu);
    ec::cuda::build_table("test", layout, static_cast<ec::TableEntry*>(memory.data()), kGpu, {});
    const auto entries = memory.read<ec::TableEntry>();

    std::vector<Number> multiples;
    Bytes actual;
    for (int window = 0; window < layout.count(); ++window) {
      const int count = 1 << (layout.width(window) - 1);
      const int stride = count / 128 | 1;
      for (int step = 0; step < count + stride; step += stride) {
        const int i = std::min(step, count - 1);
        multiples.emplace_back((2 * i + 1) * power_of_two(layout.first_bit(window)));
        const ec::TableEntry& entry = entries[layout.first_entry(window) + i];
        std::array<std::uint8_t, 65> point{4};
        ec::store_big_endian(&point[1], entry.x);
        ec::store_big_endian(&point[33], entry.y);
        actual.insert(actual.end(), point.begin(), point.end());
      }
    }
    const Bytes expected = points_of(multiples, ec::Format::uncompressed);
    const auto wrong = std::ranges::mismatch(actual, expected).in1;
    EXPECT_TRUE(wrong == actual.end())
        << "window " << widest << ", multiple " << multiples[(wrong - actual.begin()) / 65];
  }
}

}  // namespace
}  // namespace griffin::test
