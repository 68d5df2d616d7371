#include <set>

#include "ec/support/call.h"

namespace griffin::test {
namespace {

constexpr DType kByte = DType::uint8;

/// A valid call of four rows, for each test to spoil in one way.
struct Arguments {
  explicit Arguments(Device device = Device::cpu()) : memory(4096, device) {}

  TensorView at(std::int64_t offset, const Dims& shape) {
    return {static_cast<std::uint8_t*>(memory.data()) + offset, kByte, shape, memory.device()};
  }
  auto keys() {
    return [this] { ec::public_keys(scalars, out, status, options, workspace); };
  }
  auto multiply() {
    return [this] { ec::multiply(points, scalars, out, status, options, workspace); };
  }

  Buffer memory;
  TensorView points = at(0, {4, 33});
  TensorView scalars = at(1024, {4, 32});
  TensorView out = at(2048, {4, 33});
  TensorView status = at(3072, {4});
  ec::Options options;
  Workspace workspace;
};

class EcArguments : public testing::Test, protected Arguments {};

TEST_F(EcArguments, MustBeBytes) {
  scalars.dtype = DType::float16;
  EXPECT_THAT(keys(), fails_with("public_keys: scalars is float16, but must be uint8"));
}

TEST_F(EcArguments, MustBeContiguous) {
  out.strides = {64, 1};
  EXPECT_THAT(keys(), fails_with("out must be contiguous"));
}

TEST_F(EcArguments, MustPointSomewhere) {
  status.data = nullptr;
  EXPECT_THAT(keys(), fails_with("status has shape [4] but a null pointer"));
}

TEST_F(EcArguments, MayBeNullWithNoRows) {
  points = {nullptr, kByte, {0, 65}};
  scalars = {nullptr, kByte, {0, 32}};
  out = {nullptr, kByte, {0, 33}};
  status = {nullptr, kByte, {0}};
  EXPECT_NO_THROW(keys()());
  EXPECT_NO_THROW(multiply()());
}

TEST_F(EcArguments, NeedScalarsOf32Bytes) {
  scalars = at(1024, {4, 31});
  EXPECT_THAT(keys(), fails_with("scalars has shape [4, 31], but must have [4, 32]"));
  scalars = at(1024, {32});
  EXPECT_THAT(keys(), fails_with("scalars has shape [32], but must have [rows, 32]"));
  scalars = at(1024, {128});
  EXPECT_THAT(multiply(), fails_with("scalars has shape [128], but must have [32]"));
  scalars = at(1024, {});
  EXPECT_THAT(multiply(), fails_with("scalars has shape [], but must have [rows, 32] or [32]"));
}

TEST_F(EcArguments, NeedPointsOfAKnownWidth) {
  for (const Dims& shape : {Dims{4, 64}, Dims{}, Dims{2, 2, 33}}) {
    points = at(0, shape);
    EXPECT_THAT(multiply(), fails_with("multiply: points has shape " + to_string(shape)));
  }
}

TEST_F(EcArguments, MustAgreeOnTheRows) {
  scalars = at(1024, {1, 32});
  EXPECT_THAT(multiply(), fails_with("scalars has shape [1, 32], but must have [4, 32]"));
  EXPECT_THAT(keys(), fails_with("out has shape [4, 33], but must have [1, 33]"));
  out = at(2048, {1, 33});
  EXPECT_THAT(keys(), fails_with("status has shape [4], but must have [1]"));
}

TEST_F(EcArguments, TakeTheRowsFromTheOutputsIfBothInputsAreShared) {
  const Bytes point = points_of({3}, ec::Format::xonly);
  const Bytes scalar = to_bytes({5});
  ec::multiply({point.data(), kByte, {32}}, {scalar.data(), kByte, {32}}, out, status);
  const auto* results = static_cast<const std::uint8_t*>(out.data);
  EXPECT_EQ(Bytes(results, results + out.numel()),
            points_of({15, 15, 15, 15}, ec::Format::compressed));
}

TEST_F(EcArguments, NeedAnOutputOfTheFormatsWidth) {
  options.format = ec::Format::uncompressed;
  EXPECT_THAT(keys(), fails_with("out has shape [4, 33], but must have [4, 65]"));
}

TEST_F(EcArguments, MustNotOverlapWhatIsWritten) {
  workspace = {at(2048, {}).data, 512, Device::cpu()};
  EXPECT_THAT(keys(), fails_with("workspace overlaps out"));
  status = at(2048 + 131, {4});
  EXPECT_THAT(keys(), fails_with("status overlaps out"));
  out = points;
  EXPECT_THAT(multiply(), fails_with("out overlaps points"));
}

TEST_F(EcArguments, NeedOptionsInRange) {
  for (const int window : {-1, 3, 27}) {
    options = {.table_options = {.window = window}};
    const std::string message =
        "window is " + std::to_string(window) + ", but must be from 4 to 26";
    EXPECT_THAT(keys(), fails_with(message));
    EXPECT_THAT([&] { ec::KeyTable(Device::cpu(), 1, options.table_options); },
                fails_with(message));
  }
  options = {.table_options = {.max_memory = -1}};
  EXPECT_THAT(keys(), fails_with("max_memory is -1, which is negative"));
  options = {.format = static_cast<ec::Format>(3)};
  EXPECT_THAT(keys(), fails_with("format is 3"));
  options = {.verify = static_cast<ec::Verify>(3)};
  EXPECT_THAT(keys(), fails_with("verify is 3"));
  EXPECT_THAT([] { ec::KeyTable(Device::cpu(), -1); }, fails_with("expected_rows is -1"));
  EXPECT_THAT([] { ec::workspace_size(-1, Device::cpu()); }, fails_with("rows is -1"));
}

TEST_F(EcArguments, MustAgreeWithTheTable) {
  const ec::KeyTable table(Device::cpu(), 1, {.window = 5});
  options = {.table = &table, .table_options = {.window = 6}};
  EXPECT_THAT(keys(), fails_with("window is 6, but the table has window 5"));
  options = {
      .constant_time = false, .table = &table, .table_options = {.max_memory = table.size()}};
  EXPECT_THAT(keys(), fails_with(std::to_string(table.size()) + " bytes for the table"));
  options = {.devices = {Device::cuda()}, .table = &table};
  EXPECT_THAT(keys(), fails_with("the table is on cpu, but the call runs on cuda:0"));
}

TEST_F(EcArguments, NeedADeviceThatExists) {
  options.devices = {Device::cuda(99)};
  EXPECT_THAT(keys(), fails_with("public_keys: cuda:99 is not available"));
  EXPECT_THAT([] { ec::KeyTable(Device::cuda(99), 1); }, fails_with("cuda:99 is not available"));
}

TEST(EcStatus, HasWordsOfItsOwnForEachCause) {
  std::set<std::string> words;
  for (int status = 0; status < 5; ++status)
    words.insert(to_string(static_cast<ec::Status>(status)));
  EXPECT_EQ(words.size(), 5);
}

using CudaEcArguments = CudaTest;

TEST_F(CudaEcArguments, RefuseWhatOperandsOnAGpuRuleOut) {
  Arguments call(kGpu);
  call.options = {.verify = ec::Verify::all};
  EXPECT_THAT(call.keys(), fails_with("Verify::all needs operands on the host"));
  call.options = {.devices = {Device::cpu()}};
  EXPECT_THAT(call.keys(), fails_with("devices lists cpu, but the operands are on cuda:0"));
  const ec::KeyTable table(Device::cpu(), 1);
  call.options = {.table = &table};
  EXPECT_THAT(call.keys(), fails_with("the table is on cpu, but the call runs on cuda:0"));

  call.options = {};
  Arguments host;
  call.workspace = host.memory;
  EXPECT_THAT(call.multiply(), fails_with("workspace is on cpu, but the call runs on cuda:0"));
  call.out = host.out;
  EXPECT_THAT(call.keys(), fails_with("out is on cpu, but scalars is on cuda:0"));
}

}  // namespace
}  // namespace griffin::test
