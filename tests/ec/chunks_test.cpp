#include "ec/run/chunks.h"

#include <gtest/gtest.h>

namespace griffin::ec {
namespace {

constexpr std::int64_t kH100Threads = std::int64_t{132} * 512;

std::int64_t rows_a_thread(std::int64_t rows, Operands operands, std::int64_t room = 1 << 30) {
  const auto fits = [room](std::int64_t chunk_rows) { return chunk_rows <= room; };
  return default_chunk_rows(rows, operands, kH100Threads, fits) / kH100Threads;
}

TEST(EcChunks, PinnedRowsTakeTheLongestChunksThatStillOverlap) {
  EXPECT_EQ(rows_a_thread(16 << 20, Operands::pinned), 16);
  EXPECT_EQ(rows_a_thread(2 << 20, Operands::pinned), 8);
  EXPECT_EQ(rows_a_thread(1 << 19, Operands::pinned), 4);
}

TEST(EcChunks, PageableRowsPinLittleOrNothing) {
  EXPECT_EQ(rows_a_thread(16 << 20, Operands::pageable), 4);
  EXPECT_EQ(rows_a_thread(4 << 20, Operands::pageable), 1);
  EXPECT_EQ(rows_a_thread(15 * kH100Threads, Operands::pageable), 15);
}

TEST(EcChunks, ShrinkToFitButKeepARowAThread) {
  EXPECT_EQ(rows_a_thread(16 << 20, Operands::pinned, 3 * kH100Threads), 2);
  EXPECT_EQ(rows_a_thread(16 << 20, Operands::pinned, 0), 1);
}

}  // namespace
}  // namespace griffin::ec
