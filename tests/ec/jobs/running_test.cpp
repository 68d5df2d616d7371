/// What the whole jobs share: long batches, workspaces, several devices, and checks of arguments.
#include "ec/support/job_call.h"

#if GRIFFIN_WITH_CUDA
#include "support/graph.h"
#endif

namespace griffin::test {
namespace {

using ec::Format;

/// A prime, so that no block or chunk repeats another.
constexpr std::int64_t kJobPeriod = 61;

/// One case of each job, whose rows repeat after kJobPeriod.
std::vector<secp::Case> repeating_jobs(std::int64_t periods) {
  Bytes keys, digests, schnorr, ecdsa, recoverable, members;
  std::vector<std::int64_t> sizes, indices;
  for (int i = 0; i < kJobPeriod; ++i) {
    const Bytes secret = random_bytes(32, i);
    const Bytes digest = random_bytes(32, -i);
    const Bytes key = i == 5 ? Bytes(33) : secp::public_key(secret, Format::compressed);
    const Bytes signature = secp::sign_ecdsa(secret, i == 9 ? secret : digest);
    keys = keys + key;
    digests = digests + digest;
    schnorr = schnorr + secp::sign_schnorr(secret, i == 9 ? secret : digest);
    ecdsa = ecdsa + Bytes(signature.begin(), signature.end() - 1);
    recoverable = recoverable + signature;
    sizes.push_back(i % 4);
    members = members + Bytes(keys.end() - 33 * sizes.back(), keys.end());
    indices.push_back(i - 1);
  }
  const auto repeated = [periods]<class T>(const std::vector<T>& period) {
    std::vector<T> all;
    for (std::int64_t i = 0; i < periods; ++i) all.insert(all.end(), period.begin(), period.end());
    return all;
  };
  const Column points(repeated(keys), 33);
  const Column hashes(repeated(digests), 32);
  const Column groups(repeated(members), 33);
  const Column offsets = offsets_of(repeated(sizes));
  std::vector<secp::Case> jobs;
  jobs.push_back(secp::derive_case({secp::joined({points[0]}), 33, true}, {Bytes(32, 1), 32, true},
                                   Column(repeated(indices)), Format::compressed, true));
  jobs.push_back(secp::taproot_case(points, hashes, true));
  jobs.push_back(secp::convert_case(points, Format::uncompressed));
  jobs.push_back(secp::sum_points_case(groups, offsets, Format::compressed));
  jobs.push_back(secp::schnorr_case(points, hashes, {repeated(schnorr), 64}));
  jobs.push_back(secp::ecdsa_case(points, hashes, {repeated(ecdsa), 64}));
  jobs.push_back(secp::recover_case(hashes, {repeated(recoverable), 65}, Format::compressed));
  jobs.push_back(
      secp::tweaks_case(groups, offsets, {repeated(random_bytes(kJobPeriod * 36, 1)), 36}));
  return jobs;
}

using EcRunningJobs = RouteTest;
GRIFFIN_ON_ROUTES(EcRunningJobs, kCpu, kCuda, kCudaPageable, kCudaPinned);

// On a GPU they take several chunks. On the CPU it is the cap that cuts them.
TEST_P(EcRunningJobs, GoThroughALargeBatchInPieces) {
  const bool on_cpu = route().compute.is_cpu();
  for (const secp::Case& job : repeating_jobs(on_cpu ? 18 : 18'001)) {
    JobCall call(job, route());
    call.operands.options.verify = ec::Verify::sample;
    if (on_cpu) call.operands.options.table_options.max_memory = 400'000;
    call.run();
    call.check(kJobPeriod);
  }
}

TEST_P(EcRunningJobs, StayWithinTheirWorkspace) {
  for (const secp::Case& job : repeating_jobs(1)) {
    JobCall call(job, route());
    const auto size = [&] {
      return ec::workspace_size(job.name, job.rows, route().operands, call.operands.options);
    };
    const bool unbounded = job.name.starts_with('s') || job.name == "verify_schnorr";
    if (unbounded && route().operands != route().compute) {
      EXPECT_THAT(size, fails_with("has no fixed size"));
      continue;
    }
    GuardedBuffer workspace(size(), route().compute);
    call.operands.workspace = {workspace.data(), size(), route().compute};
    call.run();
    call.check();
    EXPECT_TRUE(is_wiped(workspace)) << job.name;
  }
}

TEST(EcJobArguments, OffsetsOnTheHostMustCoverTheirValuesInOrder) {
  const auto sum_with = [](const std::vector<std::int64_t>& offsets, DType type = DType::int64) {
    return [=] {
      const secp::Case job =
          secp::sum_points_case({Bytes(99), 33}, Column(offsets, type), Format::xonly);
      JobCall(job, kCpu).run();
    };
  };
  EXPECT_THAT(
      sum_with({0, 2}),
      fails_with(
          "sum_points: offsets run from 0 to 2, but must run from 0 to 3, the length of points"));
  EXPECT_THAT(sum_with({1, 3}), fails_with("offsets run from 1 to 3"));
  EXPECT_THAT(sum_with({0, 9, 3}), fails_with("offsets fall from 9 to 3 after index 1"));
  EXPECT_THAT(sum_with({0, 3}, DType::int32), fails_with("offsets is int32"));
}

TEST(EcJobArguments, AreCheckedByName) {
  const auto run = [](const secp::Case& job) { return [job] { JobCall(job, kCpu).run(); }; };
  const Column two_keys(Bytes(66), 33);
  EXPECT_THAT(run(secp::tweaks_case(two_keys, offsets_of({2}), {Bytes(72), 36})),
              fails_with("outpoints has shape [2, 36]"));
  EXPECT_THAT(run(secp::ecdsa_case(two_keys, {Bytes(64), 32}, {Bytes(130), 65})),
              fails_with("signatures has shape [2, 65]"));
  EXPECT_THAT(run(secp::derive_case({Bytes(32), 32, true}, {Bytes(32), 32, true}, offsets_of({}),
                                    Format::xonly, false)),
              fails_with("key has 32 bytes a value"));
  EXPECT_THAT([] { ec::workspace_size("sign", 1, Device::cpu()); },
              fails_with("operation is 'sign'"));
}

#if GRIFFIN_WITH_CUDA
using CudaEcJobs = CudaTest;

TEST_F(CudaEcJobs, BadOffsetsFailOnlyTheirOwnRows) {
  const secp::Case job =
      secp::sum_points_case({points_of({1, 2, 3}, Format::xonly), 32},
                            Column({0, 1, 1LL << 40, -4, 1, 3, 4}), Format::xonly);
  JobCall call(job, kCuda);
  call.run();
  constexpr auto kBad = static_cast<std::uint8_t>(ec::Status::invalid_offsets);
  EXPECT_EQ(call.statuses(), (Bytes{0, kBad, kBad, kBad, 0, kBad}));
}

TEST_F(CudaEcJobs, AreCapturedInGraphs) {
  const ec::KeyTable table(kGpu, 1000);
  for (const secp::Case& job : repeating_jobs(1)) {
    JobCall call(job, kCuda);
    call.operands.options.table = &table;
    const Graph graph([&](StreamView stream) {
      call.operands.stream = stream;
      call.run();
    });
    graph.replay();
    call.check();
  }
}

TEST_F(CudaEcJobs, ALargeBatchOfGroupsIsSharedAmongDevices) {
  const secp::Case job = std::move(repeating_jobs(24'001).back());
  JobCall call(job, kCudaPageable);
  call.operands.options.devices = {kGpu, kGpu, Device::cpu()};
  call.run();
  call.check(kJobPeriod);
}
#endif

}  // namespace
}  // namespace griffin::test
