#include "capi/fixture.h"

#include <algorithm>
#include <string>

namespace griffin::test {
namespace {

using Kind = Argument::Kind;
using Words = std::vector<std::uint64_t>;

constexpr std::int64_t kWorkspaceBytes = 64 << 20;

griffin_tensor describe(void* data, DType dtype, const Dims& shape, Device place) {
  griffin_tensor tensor{};
  tensor.data = data;
  tensor.dtype = GRIFFIN_FLOAT32 + static_cast<int>(dtype);
  tensor.rank = shape.rank();
  std::ranges::copy(shape, tensor.shape);
  tensor.device.type = place.is_cuda() ? GRIFFIN_CUDA : GRIFFIN_CPU;
  return tensor;
}

Words words_of(const Argument& argument) {
  const auto* const first = argument.as<const char*>();
  std::size_t size = 0;
  std::memcpy(&size, first, sizeof size);
  Words words(size / sizeof(std::uint64_t));
  std::memcpy(words.data(), first, size);
  return words;
}

/// As another release declares the struct. A sanitizer sees any access beyond it.
Words resized(Words words, std::size_t count, std::uint64_t filler) {
  words.resize(count, filler);
  words[0] = count * sizeof(std::uint64_t);
  return {words.begin(), words.end()};
}

}  // namespace

void expect_ok(griffin_status status) { EXPECT_EQ(status, GRIFFIN_OK) << griffin_last_error(); }

void expect_error(griffin_status status, const char* text, griffin_status expected) {
  EXPECT_EQ(status, expected) << text;
  EXPECT_THAT(griffin_last_error(), testing::HasSubstr(text));
}

void CTest::SetUp() {
  DeviceTest::SetUp();
  if (IsSkipped() || HasFailure()) return;
  expect_ok(griffin_device_parse(to_string(device()).c_str(), &c_device_));
  expect_ok(griffin_stream_create(c_device_, &stream_));
  expect_ok(griffin_buffer_create(kWorkspaceBytes, c_device_, &scratch_));
  workspace_ = {nullptr, kWorkspaceBytes, c_device_};
  expect_ok(griffin_buffer_data(scratch_, &workspace_.data));
  expect_ok(griffin_ec_table_create(1, nullptr, &stranger_));
}

void CTest::TearDown() {
  free_operands();
  expect_ok(griffin_ec_table_free(stranger_));
  expect_ok(griffin_buffer_free(scratch_));
  expect_ok(griffin_stream_free(stream_));
}

Operand& CTest::operand(DType dtype, const Dims& shape, const void* values, Device place) {
  griffin_tensor tensor = describe(nullptr, dtype, shape, place);
  TensorView view(nullptr, dtype, shape, place);
  griffin_buffer* buffer = nullptr;
  // There is room for the widest type, which `vary_operand` may claim.
  const std::int64_t room = view.numel() * element_size(DType::int64);
  expect_ok(griffin_buffer_create(room, tensor.device, &buffer));
  expect_ok(griffin_buffer_data(buffer, &tensor.data));
  if (place.is_cpu()) std::memset(tensor.data, 0, room);
  view.data = tensor.data;
  Bytes initial(view.numel() * element_size(dtype), 0x3A);
  if (values != nullptr) std::memcpy(initial.data(), values, initial.size());
  operands_.push_back({view, tensor, buffer, initial});
  reset();
  return operands_.back();
}

Operand& CTest::floats(const Dims& shape) {
  std::vector<float> values(TensorView(nullptr, DType::float32, shape).numel());
  for (float& value : values) value = static_cast<float>(random_() % 4001) / 1000 - 2;
  return operand(DType::float32, shape, values.data());
}

Operand& CTest::filled(const Dims& shape, float value) {
  return operand(DType::float32, shape, std::vector(shape[0], value).data());
}

Operand& CTest::integers(const Dims& shape, const std::vector<std::int64_t>& values) {
  return operand(DType::int64, shape, values.data());
}

Operand& CTest::bytes(const Dims& shape, const Bytes& values) {
  return operand(DType::uint8, shape, values.data());
}

Operand& CTest::output(const Dims& shape, DType dtype, Device place) {
  return operand(dtype, shape, nullptr, place);
}

Bytes CTest::contents(const Operand& operand) {
  Bytes values(operand.initial.size());
  const auto from = describe(operand.data, operand.dtype, operand.shape, operand.device);
  const auto to = describe(values.data(), operand.dtype, operand.shape, Device::cpu());
  expect_ok(griffin_copy(&from, &to, stream_));
  expect_ok(griffin_synchronize(c_device_, stream_));
  return values;
}

std::vector<Bytes> CTest::all_contents() {
  std::vector<Bytes> all;
  for (const Operand& operand : operands_) all.push_back(contents(operand));
  return all;
}

void CTest::reset() {
  for (Operand& each : operands_) {
    const auto from = describe(each.initial.data(), each.dtype, each.shape, Device::cpu());
    const auto to = describe(each.data, each.dtype, each.shape, each.device);
    expect_ok(griffin_copy(&from, &to, stream_));
  }
  expect_ok(griffin_synchronize(c_device_, stream_));
}

void CTest::free_operands() {
  for (const Operand& operand : operands_) expect_ok(griffin_buffer_free(operand.buffer));
  operands_.clear();
}

CTest::Outcome CTest::run(const Invocation& call) {
  reset();
  griffin_device_parse(nullptr,
                       nullptr);  // So that an earlier message cannot pass for this call's.
  const std::string before = griffin_last_error();
  const griffin_status status = call.invoke(call);
  EXPECT_TRUE(status == GRIFFIN_OK || griffin_last_error() != before ||
              before.starts_with(call.name));
  Outcome outcome{status, all_contents()};
  if (rules_.after) rules_.after();
  return outcome;
}

CTest::Outcome CTest::run_with(Invocation call, std::size_t position, const Argument& argument) {
  call.arguments[position] = argument;
  return run(call);
}

void CTest::expect_refusal(const Outcome& outcome, const char* fault) {
  EXPECT_EQ(outcome.status, GRIFFIN_ERROR_INVALID_ARGUMENT)
      << fault << ": " << griffin_last_error();
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    EXPECT_TRUE(outcome.contents[i] == operands_[i].initial) << fault << " changed operand " << i;
  }
}

void CTest::resize_options(const Invocation& call, std::size_t position) {
  const Words whole = words_of(call.arguments[position]);
  const auto run_on = [&](const Words& words) {
    return run_with(call, position, Argument(words.data()));
  };
  const auto expect_same = [](const Outcome& left, const Outcome& right, std::size_t words) {
    EXPECT_TRUE(left.status == right.status && left.contents == right.contents)
        << "with options of " << words << " words";
  };
  for (std::size_t count = 1; count <= whole.size() + 2; ++count) {
    const Words other = resized(whole, count, 0);
    expect_same(run_on(other), run_on(resized(other, whole.size(), 0)), count);
  }
  expect_same(run_with(call, position, Argument(nullptr)), run_on(resized(whole, 1, 0)), 0);
  expect_error(run_on(resized(whole, whole.size() + 1, 1ULL << 56)).status, "added after",
               GRIFFIN_ERROR_UNSUPPORTED);
}

void CTest::resize_info(const Invocation& call, std::size_t position) {
  expect_ok(run(call).status);
  const Words whole = words_of(call.arguments[position]);
  for (std::size_t count = 1; count <= whole.size() + 2; ++count) {
    Words other = resized({}, count, UINT64_MAX);
    expect_ok(run_with(call, position, Argument(other.data())).status);
    EXPECT_TRUE(other == resized(whole, count, 0)) << "with " << count << " words";
  }
}

void CTest::spoil_argument(const Invocation& call, std::size_t position) {
  if (std::ranges::count(rules_.ignored, position) != 0) return;
  SCOPED_TRACE("argument " + std::to_string(position));
  const auto refuses = [&](const Argument& wrong, const char* fault) {
    expect_refusal(run_with(call, position, wrong), fault);
  };
  const Argument& valid = call.arguments[position];
  const Kind kind = valid.kind;
  if (kind == Kind::constant) {
    for (const int value : {-1, 8, 257}) refuses(Argument(value), "an unknown constant");
  } else if (kind == Kind::count) {
    refuses(Argument(std::int64_t{-1}), "a negative count");
  } else if (kind == Kind::device) {
    for (const griffin_device wrong :
         {griffin_device{2, 0}, {GRIFFIN_CPU, 1}, {GRIFFIN_CUDA, -1}}) {
      refuses(Argument(wrong), "an unknown device");
    }
  } else if (kind == Kind::workspace) {
    for (const griffin_workspace wrong : {griffin_workspace{nullptr, 256, c_device_},
                                          {workspace_.data, -1, c_device_},
                                          {workspace_.data, 256, {2, 0}}}) {
      refuses(Argument(&wrong), "a wrong workspace");
    }
  } else if (kind == Kind::handle) {
    const bool takes_buffer = std::string_view(call.name).starts_with("griffin_buffer");
    refuses(takes_buffer ? Argument(stranger_) : Argument(scratch_), "another kind of handle");
  } else if (kind == Kind::options || kind == Kind::info) {
    for (const std::uint64_t size : {0, 4, 12, 1 << 20}) refuses(Argument(&size), "a wrong size");
    kind == Kind::options ? resize_options(call, position) : resize_info(call, position);
  }
  if (kind == Kind::workspace || std::ranges::count(rules_.nullable, position) != 0) {
    expect_ok(run_with(call, position, Argument(nullptr)).status);
  } else if (kind == Kind::pointer || kind == Kind::handle || kind == Kind::info) {
    refuses(Argument(nullptr), "a null");
    EXPECT_THAT(griffin_last_error(), testing::HasSubstr("is null"));
  }
}

void CTest::spoil_operand(const Invocation& call, griffin_tensor& tensor) {
  const griffin_tensor valid = tensor;
  const auto refuses = [&](const char* fault) {
    expect_refusal(run(call), fault);
    tensor = valid;
  };
  tensor.data = nullptr, refuses("null data");
  tensor.dtype = 0, refuses("no type");
  tensor.dtype = 256 + valid.dtype, refuses("an unknown type");
  tensor.rank = -1, refuses("a negative rank");
  tensor.rank = GRIFFIN_MAX_RANK + 1, refuses("too high a rank");
  tensor.device.type = 2, refuses("an unknown device");
  if (valid.rank == 0) return;
  tensor.shape[0] = -1, refuses("a negative size");
  tensor.shape[0] = INT64_MAX, refuses("too many elements");
  const std::vector<std::int64_t> strides(valid.rank, INT64_MIN);
  tensor.shape[0] = 2, tensor.strides = strides.data(), refuses("strides that overflow");
  if (valid.device.type == GRIFFIN_CUDA) tensor.device = {}, refuses("a GPU's memory as the CPU's");
}

/// Some of these make a valid call. The rest must be refused, and none may crash.
void CTest::vary_operand(const Invocation& call, griffin_tensor& tensor) {
  const griffin_tensor valid = tensor;
  const auto survives = [&] {
    const Outcome outcome = run(call);
    if (outcome.status != GRIFFIN_OK) expect_refusal(outcome, "an inconsistent operand");
    tensor = valid;
  };
  for (griffin_dtype type = GRIFFIN_FLOAT32; type <= GRIFFIN_BOOLEAN; ++type) {
    tensor.dtype = type, survives();
  }
  for (int axis = 0; axis < valid.rank; ++axis) {
    tensor.shape[axis] = 0, survives();
    --tensor.shape[axis], survives();
    tensor.rank = axis, survives();
  }
  tensor.shape[tensor.rank++] = 1, survives();
}

void CTest::check(const Invocation& call, const Rules& rules) {
  SCOPED_TRACE(call.name);
  rules_ = rules;
  const std::vector<Bytes> expected = all_contents();
  const Outcome outcome = run(call);
  expect_ok(outcome.status);
  EXPECT_TRUE(outcome.contents == expected) << "C and C++ differ";

  for (std::size_t i = 0; i < call.arguments.size(); ++i) spoil_argument(call, i);
  for (int index = 0; Operand & operand : operands_) {
    SCOPED_TRACE("operand " + std::to_string(index++));
    spoil_operand(call, operand.described);
    if (device().is_cpu()) vary_operand(call, operand.described);
  }
  free_operands();
}

}  // namespace griffin::test
