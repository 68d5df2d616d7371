/// Checking host calls against libsecp256k1, and their statistics.
#include "ec/run/verify.h"

#include "ec/run/key_table.h"
#include "ec/support/call.h"

namespace griffin::test {
namespace {

using ec::Verify;

using EcVerify = RouteTest;
GRIFFIN_ON_ROUTES(EcVerify, kCpu, kCpuVariableTime, kCudaPageable, kCudaPinnedVariableTime);

/// Moves every entry one place up, as an indexing fault would.
void corrupt(const ec::KeyTable& table) {
  const auto entry = std::int64_t{sizeof(ec::TableEntry)};
  const Dims shape{table.size() - entry};
  const Device device = table.devices().front();
  // Only a test may write to a table.
  auto* bytes = reinterpret_cast<std::uint8_t*>(
      const_cast<ec::TableEntry*>(ec::detail::Table::of(table).on(device).built().entries));
  Buffer saved(shape[0], device);
  copy({bytes, DType::uint8, shape, device}, saved.view(DType::uint8, shape));
  copy(saved.view(DType::uint8, shape), {bytes + entry, DType::uint8, shape, device});
  synchronize(device);
}

TEST_P(EcVerify, CountsTheRowsThatEachModeChecks) {
  for (const Operation operation : kOperations) {
    const Example example = mixed_example(operation).resized(800);
    Call call(example.batch, route());
    ec::Stats stats;
    call.options.stats = &stats;
    for (const auto& [mode, total] :
         {std::pair{Verify::none, 0}, {Verify::sample, 1}, {Verify::all, 801}}) {
      call.options.verify = mode;
      call.run();
      EXPECT_EQ(stats.verified_rows, total);
    }
    call.expect(example.expected);
    const auto valid = std::ranges::count(example.expected.status, ec::Status::ok);
    EXPECT_EQ(stats.invalid_rows, 3 * (800 - valid));
    EXPECT_GT(stats.compute, 0);
    EXPECT_GT(stats.verify, 0);
    EXPECT_GE(stats.total, stats.table + stats.verify);
  }
}

TEST_P(EcVerify, CatchesACorruptTableAndShowsNoSecret) {
  const ec::KeyTable table(route().compute, 1, {.window = 8});
  corrupt(table);
  const Batch batch{.scalars = to_bytes(random_numbers(100, 30))};
  Call call(batch, route());
  call.options.table = &table;
  call.options.constant_time = false;
  EXPECT_NO_THROW(call.run());
  for (const Verify mode : {Verify::sample, Verify::all}) {
    call.options.verify = mode;
    EXPECT_THAT([&] { call.run(); },
                testing::ThrowsMessage<Error>(testing::MatchesRegex(
                    "public_keys: verification failed: the row at index [0-9]{1,2} differs from "
                    "libsecp256k1's. Trust no result of this call")));
  }
}

TEST_P(EcVerify, FindsNoFaultWhereConstantTimeIsGivenACorruptTable) {
  const ec::KeyTable table(route().compute, 1, {.window = 8});
  corrupt(table);
  const Example example = mixed_example(Operation::tweak_add).resized(100);
  Call call(example.batch, route());
  call.options = {.table = &table, .verify = Verify::all};
  call.run();
  call.expect(example.expected);
}

class EcVerifyRows : public testing::Test {
 protected:
  std::int64_t verify(core::Range rows, Verify mode) {
    const core::Columns columns{20,
                                {{.data = example_.batch.scalars.data(), .width = ec::kScalarSize},
                                 {.data = out_.data(), .width = 33, .is_output = true},
                                 {.data = status_.data(), .width = 1, .is_output = true}}};
    return ec::verify(ec::kPublicKeys, columns, rows, mode);
  }

  Example example_ = mixed_example(Operation::public_keys).resized(20);
  Bytes out_ = example_.expected.in(ec::Format::compressed);
  std::vector<ec::Status> status_ = example_.expected.status;
};

TEST_F(EcVerifyRows, FindsOneWrongBitOfAResult) {
  EXPECT_EQ(verify({0, 20}, Verify::all), 20);
  out_[14 * 33 - 1] ^= 1;
  EXPECT_EQ(verify({14, 20}, Verify::all), 6);
  EXPECT_THAT([&] { verify({10, 20}, Verify::all); }, fails_with("index 13 "));
}

TEST_F(EcVerifyRows, FindsAWrongStatus) {
  ASSERT_EQ(status_[5], ec::Status::invalid_scalar);
  status_[5] = ec::Status::ok;
  EXPECT_THAT([&] { verify({5, 6}, Verify::sample); }, fails_with("index 5 "));
}

TEST_F(EcVerifyRows, SamplesDifferentRowsEachTime) {
  status_[19] = ec::Status::infinity;
  const auto sample_often = [&] {
    for (int i = 0; i < 2000; ++i) verify({0, 20}, Verify::sample);
  };
  EXPECT_THAT(sample_often, fails_with("index 19 "));  // It escapes once in 10^44 runs.
}

}  // namespace
}  // namespace griffin::test
