/// Derived keys, sums and encodings against libsecp256k1's.
#include "ec/support/job_call.h"

namespace griffin::test {
namespace {

using ec::Format;
using ec::Status;
using testing::UnorderedElementsAre;

Column keys_with_faults(int count, Format format) {
  return {points_of(random_numbers(count, 21), format) + invalid_points(format),
          point_size(format)};
}

/// Groups that are empty, double, cancel midway or at the end, or hold an invalid point. The
/// longest takes a GPU's block several turns.
std::pair<Column, Column> hard_groups(Format format) {
  std::vector<std::vector<Number>> groups{{},
                                          {5},
                                          {5, 5},
                                          {5, kN - 5},
                                          {5, kN - 5, 7},
                                          {},
                                          {},
                                          {2, 3, 5},
                                          {2, 3, kN - 5},
                                          {1, 1, 2, 4},
                                          {7, 0, 9},
                                          {0},
                                          random_numbers(300, 1)};
  for (int i = 0; i < 130; ++i) groups.push_back(random_numbers(i * i % 3 + i % 2, i));
  groups.emplace_back();
  std::vector<Number> logarithms;
  std::vector<std::int64_t> sizes;
  for (const std::vector<Number>& group : groups) {
    logarithms = std::move(logarithms) + group;
    sizes.push_back(std::ssize(group));
  }
  return {{points_of(logarithms, format), point_size(format)}, offsets_of(sizes)};
}

using EcKeyJobs = JobTest;
GRIFFIN_ON_JOB_ROUTES(EcKeyJobs);

TEST_P(EcKeyJobs, ChildrenOfOneParent) {
  std::vector<std::int64_t> indices{0x7fffffff, 0x80000000,  -1,
                                    0xffffffff, 0x100000000, 0x01020304};
  for (int i = 0; i < 70; ++i) indices.push_back(i);
  for (const DType type : {DType::int32, DType::int64}) {
    const Format format = type == DType::int32 ? Format::compressed : Format::uncompressed;
    EXPECT_THAT(check_job(secp::derive_case({points_of({11}, format), point_size(format), true},
                                            {random_bytes(32, 1), 32, true}, Column(indices, type),
                                            format, type == DType::int64)),
                UnorderedElementsAre(Status::ok, Status::invalid_index));
  }
}

TEST_P(EcKeyJobs, AChildOfEachParent) {
  for (const Format format : {Format::compressed, Format::uncompressed}) {
    const Column keys = keys_with_faults(50, format);
    EXPECT_THAT(check_job(secp::derive_case(keys, {random_bytes(keys.shape[0] * 32, 1), 32},
                                            Column(std::vector<std::int64_t>(keys.shape[0], 1)),
                                            Format::xonly, true)),
                UnorderedElementsAre(Status::ok, Status::invalid_point));
  }
}

TEST_P(EcKeyJobs, TaprootOutputKeysFromEveryFormat) {
  for (const Format format : kFormats) {
    const Column keys = keys_with_faults(50, format);
    const Column roots(random_bytes(keys.shape[0] * 32, 2), 32);
    EXPECT_THAT(check_job(secp::taproot_case(keys, std::nullopt, false)),
                UnorderedElementsAre(Status::ok, Status::invalid_point));
    check_job(secp::taproot_case(keys, roots, true));
    // 6·G has an odd y.
    check_job(secp::taproot_case({points_of({6}, format), point_size(format), true},
                                 Column(random_bytes(96, 3), 32), true));
  }
}

TEST_P(EcKeyJobs, ConvertsBetweenAllFormats) {
  for (const Format from : kFormats) {
    const Column points = keys_with_faults(120, from);
    for (const Format to : kFormats) {
      EXPECT_THAT(check_job(secp::convert_case(points, to)),
                  UnorderedElementsAre(Status::ok, Status::invalid_point));
    }
  }
}

TEST_P(EcKeyJobs, SumsOfGroups) {
  for (const Format format : kFormats) {
    const auto [points, offsets] = hard_groups(format);
    EXPECT_THAT(check_job(secp::sum_points_case(points, offsets, format)),
                UnorderedElementsAre(Status::ok, Status::invalid_point, Status::infinity));
  }
  EXPECT_THAT(check_job(secp::sum_points_case({{}, 33}, offsets_of({0, 0}), Format::xonly)),
              UnorderedElementsAre(Status::infinity));
  EXPECT_THAT(check_job(secp::sum_points_case({{}, 33}, offsets_of({}), Format::xonly)),
              testing::IsEmpty());
}

TEST_P(EcKeyJobs, SilentPaymentTweaks) {
  const auto [keys, offsets] = hard_groups(Format::compressed);
  EXPECT_THAT(check_job(secp::tweaks_case(keys, offsets,
                                          {random_bytes((offsets.shape[0] - 1) * 36, 1), 36})),
              UnorderedElementsAre(Status::ok, Status::invalid_point, Status::infinity));
}

}  // namespace
}  // namespace griffin::test
