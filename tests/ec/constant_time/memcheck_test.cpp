/// Constant time on the CPU, shown as libsecp256k1's ctime_tests do. The scalars are marked
/// undefined, so Valgrind reports every branch and address that depends on them.
#include <valgrind/memcheck.h>

#include "ec/cpu/backend.h"
#include "ec/cpu/constant_time/kernels.h"
#include "ec/cpu/groups.h"
#include "ec/cpu/lanes/kernels.h"
#include "ec/support/job_call.h"

namespace griffin::test {
namespace {

class EcMemcheck : public RouteTest {
 protected:
  void SetUp() override {
    RouteTest::SetUp();
    if (RUNNING_ON_VALGRIND == 0) GTEST_SKIP() << "ctest runs it under Valgrind, as ec_memcheck";
  }

  /// Calls `run` with the scalars secret, checks its results, and returns Valgrind's reports.
  template <class Run>
  static unsigned count_reports(const Example& example, Call& call, Run run) {
    const TensorView scalars = call.scalars.view({std::ssize(example.batch.scalars)});
    const TensorView out = call.out.view({example.batch.rows(), point_size(call.options.format)});
    VALGRIND_MAKE_MEM_UNDEFINED(scalars.data, scalars.numel());
    const unsigned before = VALGRIND_COUNT_ERRORS;
    run();
    const unsigned reports = VALGRIND_COUNT_ERRORS - before;

    if (route().constant_time && std::ranges::count(example.expected.status, ec::Status::ok) > 0) {
      Bytes secret_bits(out.numel());
      EXPECT_EQ(VALGRIND_GET_VBITS(out.data, secret_bits.data(), out.numel()), 1);
      EXPECT_THAT(secret_bits, testing::Contains(0xff)) << "the results were declassified";
    }
    VALGRIND_MAKE_MEM_DEFINED(out.data, out.numel());
    call.expect(example.expected);
    return reports;
  }

  /// The constant-time routes must draw no report, and the variable-time one must draw some.
  static void expect_verdict(const Example& example, ec::Format format, ec::Verify verify) {
    Call call(example.batch, route(), format);
    call.options.verify = verify;
    const unsigned reports = count_reports(example, call, [&] { call.run(); });
    EXPECT_EQ(reports == 0, route().constant_time)
        << definition_of(example.batch.operation).name << " drew " << reports << " reports";
  }
};
GRIFFIN_ON_ROUTES(EcMemcheck, kCpu, kCpuPortable, kCpuVariableTime);

TEST_P(EcMemcheck, FollowsEveryCall) {
  for (const Operation operation : kOperations) {
    // Short batches take Jacobian additions, and long ones affine additions on several threads.
    for (const int rows : {3, 150}) {
      expect_verdict(mixed_example(operation).resized(rows), ec::Format::compressed,
                     ec::Verify::none);
    }
  }
}

TEST_P(EcMemcheck, FollowsTheCheckByLibsecp256k1InEveryFormat) {
  for (const Operation operation : kOperations) {
    const Example example(
        {.operation = operation,
         .scalars = to_bytes({1, 1, 0, kN, kLambda}),
         .points = operation == Operation::public_keys
                       ? Bytes{}
                       : points_of({1, kN - 1, 7, 7, 9}, ec::Format::compressed)});
    for (const ec::Format format : kFormats) expect_verdict(example, format, ec::Verify::all);
    expect_verdict(example, ec::Format::compressed, ec::Verify::sample);
  }
}

TEST_P(EcMemcheck, FollowsASharedScalar) {
  for (const Operation operation : {Operation::multiply, Operation::tweak_add}) {
    Batch batch = mixed_example(operation).resized(3).batch;
    batch.scalars = to_bytes(random_numbers(1, 1));
    batch.shared_scalar = true;
    expect_verdict(Example(batch), ec::Format::compressed, ec::Verify::sample);
  }
}

TEST_P(EcMemcheck, FollowsAScanUpToItsMatches) {
  for (const std::vector<std::uint32_t>& labels : {std::vector<std::uint32_t>{}, {0, 3, 8}}) {
    Ledger ledger(labels);
    for (int i = 0; i < 4; ++i) {
      ledger.open();
      ledger.add_stranger();
      for (int k = i - 2; k >= 0; --k) ledger.pay(k, k == 1 ? 3 : ec::kNoLabel);
    }
    ScanCall call(ledger, route());
    call.options.verify = ec::Verify::all;
    VALGRIND_MAKE_MEM_UNDEFINED(call.scan_key.data, ec::kScalarSize);
    const unsigned before = VALGRIND_COUNT_ERRORS;
    ec::Payments payments = call.run();
    const unsigned reports = VALGRIND_COUNT_ERRORS - before;
    EXPECT_EQ(reports == 0, route().constant_time) << reports << " reports";

    for (auto& tweak : payments.tweaks) {
      Bytes secret_bits(tweak.size());
      EXPECT_EQ(VALGRIND_GET_VBITS(tweak.data(), secret_bits.data(), tweak.size()), 1);
      EXPECT_THAT(secret_bits, testing::Contains(0xff)) << "a spending tweak was declassified";
      VALGRIND_MAKE_MEM_DEFINED(tweak.data(), tweak.size());
    }
    EXPECT_TRUE(secp::listed(payments) == ledger.expected());
  }
}

TEST_P(EcMemcheck, FollowsTheNativeFieldThroughLabels) {
  if (!route().constant_time || route().portable) GTEST_SKIP() << "it takes no route";
  Bytes candidate = points_of({5}, ec::Format::uncompressed);
  const Bytes outputs = points_of({9, 12}, ec::Format::xonly);
  const Bytes seven = points_of({7}, ec::Format::compressed);
  ec::LabelPoint label{ec::load_big_endian(&seven[1]), seven[0] & 1U};
  VALGRIND_MAKE_MEM_UNDEFINED(candidate.data(), candidate.size());
  VALGRIND_MAKE_MEM_UNDEFINED(&label, sizeof(label));
  const std::array<std::int64_t, 2> offsets{0, 2};
  const ec::Status status = ec::Status::ok;
  ec::Match match = ec::kNoMatch;
  const unsigned before = VALGRIND_COUNT_ERRORS;
  ec::cpu::match_rows<ec::cpu::NativeLimbs>({1,
                                             {outputs.data(), 32, offsets.data(), {0, 2}},
                                             ec::Format::xonly,
                                             candidate.data(),
                                             &status,
                                             &label,
                                             1,
                                             &match},
                                            {0, 1});
  EXPECT_EQ(VALGRIND_COUNT_ERRORS, before);
  EXPECT_EQ(match, ec::match_of(1, 1));
}

// Valgrind has no AVX-512, so this shows the kernels' logic, and EcLanesTiming their instructions.
TEST_P(EcMemcheck, FollowsTheLanesOnTheirTwin) {
  if (route().portable) GTEST_SKIP() << "it would repeat the default route";
  ec::cpu::lanes::substitute(&ec::cpu::lanes::twin::kKernels);
  // Jacobian additions, and then affine ones. k·P has one kernel for both modes.
  for (const int rows : {5, 321}) {
    expect_verdict(mixed_example(Operation::tweak_add).resized(rows), ec::Format::uncompressed,
                   ec::Verify::none);
    if (!route().constant_time) return;
  }
  for (const Operation operation : {Operation::public_keys, Operation::multiply}) {
    expect_verdict(mixed_example(operation).resized(5), ec::Format::compressed, ec::Verify::none);
  }
}

// With AVX-512 hidden, this is the one place where a machine that has it hashes in AVX2's lanes.
TEST_P(EcMemcheck, DerivesChildrenWithoutAvx512) {
  if (!route().constant_time || route().portable) GTEST_SKIP() << "it takes no route";
  const secp::Case job = secp::derive_case(
      {points_of({11}, ec::Format::compressed), 33, true}, {random_bytes(9 * 32, 1), 32},
      Column(std::vector<std::int64_t>(9, 1)), ec::Format::compressed, true);
  JobCall call(job, route());
  call.run();
  EXPECT_THAT(call.check(), testing::ElementsAre(ec::Status::ok));
}

// Valgrind runs adcx and adox, but leaves them out of CPUID, so no public call gets here under it.
TEST_P(EcMemcheck, FollowsTheNativeField) {
  namespace kernels = ec::cpu::constant_time;
  if (!route().constant_time || route().portable) GTEST_SKIP() << "it takes no route";
  const ec::TableView table = ec::cpu::resident_table<kernels::kWindow>();
  for (const Operation operation : kOperations) {
    for (const int rows : {3, 70}) {
      const Example example = mixed_example(operation).resized(rows);
      Call call(example.batch, route());
      const auto bytes = [](Operand& operand) {
        return static_cast<std::uint8_t*>(operand.view({0}).data);
      };
      const ec::Multiplication job{
          .form = definition_of(operation).forms.front(),
          .point_format = example.batch.point_format,
          .rows = rows,
          .points = {bytes(call.points), point_size(example.batch.point_format)},
          .scalars = {bytes(call.scalars), ec::kScalarSize},
          .out = bytes(call.out),
          .status = reinterpret_cast<ec::Status*>(bytes(call.status))};
      Buffer scratch(rows * kernels::kRowBytes);
      const auto run = [&] {
        kernels::run_batch<ec::cpu::NativeLimbs>(job, table.entries, scratch.data());
      };
      EXPECT_EQ(count_reports(example, call, run), 0) << definition_of(operation).name;
    }
  }
}

}  // namespace
}  // namespace griffin::test
