#include <thread>

#include "capi/fixture.h"

namespace griffin::test {
namespace {

using CRuntime = CTest;
GRIFFIN_ON_EVERY_DEVICE(CRuntime);

TEST(CVersion, IsTheProjects) { EXPECT_STREQ(griffin_version(), GRIFFIN_VERSION); }

TEST(CLastError, IsTheThreadsOwn) {
  griffin_device device{};
  expect_error(griffin_device_parse("here", &device), "'here'");
  const char* const message = griffin_last_error();
  std::thread([&] {
    EXPECT_STREQ(griffin_last_error(), "");
    expect_error(griffin_device_parse("there", &device), "'there'");
  }).join();
  expect_ok(griffin_device_parse("cpu", &device));
  EXPECT_STREQ(message, "device: 'here' is not auto, cpu, cuda or cuda:N");
}

TEST(CLastError, HasTheLibrarysCodes) {
  using enum ErrorCode;
  for (const auto& [code, constant] : {std::pair{invalid_argument, GRIFFIN_ERROR_INVALID_ARGUMENT},
                                       {unsupported, GRIFFIN_ERROR_UNSUPPORTED},
                                       {invalid_data, GRIFFIN_ERROR_INVALID_DATA},
                                       {io, GRIFFIN_ERROR_IO},
                                       {out_of_memory, GRIFFIN_ERROR_OUT_OF_MEMORY},
                                       {device_unavailable, GRIFFIN_ERROR_DEVICE_UNAVAILABLE},
                                       {device_failure, GRIFFIN_ERROR_DEVICE_FAILURE},
                                       {check_failed, GRIFFIN_ERROR_CHECK_FAILED}}) {
    EXPECT_EQ(static_cast<int>(code), constant);
  }
}

TEST_P(CRuntime, Devices) {
  griffin_device parsed{};
  check(C_CALL(griffin_device_parse, "auto", &parsed));
  EXPECT_EQ(parsed.type, Device::best().is_cuda() ? GRIFFIN_CUDA : GRIFFIN_CPU);
  const griffin_device* all = nullptr;
  std::int64_t count = 0;
  check(C_CALL(griffin_devices, &all, &count));
  EXPECT_TRUE(count == std::ssize(devices()) && all[0].type == GRIFFIN_CPU);

  auto info = sized<griffin_device_info>();
  check(C_CALL(griffin_device_get_info, c_device_, &info));
  const DeviceInfo known = device_info(device());
  EXPECT_TRUE(info.name == known.name && info.memory == known.memory &&
              info.processors == known.processors &&
              info.compute_capability == known.compute_capability);
  expect_error(griffin_device_get_info({GRIFFIN_CUDA, 99}, &info), "cuda:99 is not available",
               GRIFFIN_ERROR_DEVICE_UNAVAILABLE);
}

TEST_P(CRuntime, Threads) {
  std::int64_t before = 0, count = 0;
  check(C_CALL(griffin_get_num_threads, &before));
  check(C_CALL(griffin_set_num_threads, before + 1));
  expect_error(griffin_set_num_threads((std::int64_t{1} << 32) + 1), "must be from 0 to 4096");
  expect_ok(griffin_get_num_threads(&count));
  EXPECT_EQ(count, before + 1);
  expect_ok(griffin_set_num_threads(0));
  expect_ok(griffin_get_num_threads(&count));
  EXPECT_EQ(count, before);
}

TEST_P(CRuntime, StreamsAndMemory) {
  griffin_stream stream = nullptr;
  check(C_CALL(griffin_stream_create, c_device_, &stream),
        {.after = [&] { griffin_stream_free(std::exchange(stream, nullptr)); }});
  check(C_CALL(griffin_synchronize, c_device_, stream_));

  griffin_buffer* buffer = nullptr;
  const Rules rules{.after = [&] { griffin_buffer_free(std::exchange(buffer, nullptr)); }};
  check(C_CALL(griffin_buffer_create, 100, c_device_, &buffer), rules);
  if (device().is_cuda()) check(C_CALL(griffin_buffer_create_pinned, 100, &buffer), rules);
  expect_error(griffin_buffer_create_pinned(-1, &buffer), "negative");
  expect_error(griffin_buffer_create_pinned(100, nullptr), "buffer is null");
  expect_error(griffin_buffer_create(std::int64_t{1} << 60, c_device_, &buffer), "out of memory",
               GRIFFIN_ERROR_OUT_OF_MEMORY);

  expect_ok(griffin_buffer_create(100, c_device_, &buffer));
  void* data = nullptr;
  check(C_CALL(griffin_buffer_data, buffer, &data));
  EXPECT_TRUE(data != nullptr && reinterpret_cast<std::uintptr_t>(data) % 256 == 0);
  expect_ok(griffin_buffer_free(buffer));

  const Operand &source = floats({2, 3}), &destination = output({2, 3});
  copy(source, destination, stream_);
  check(C_CALL(griffin_copy, source, destination, stream_));
}

TEST_P(CRuntime, FreeingTakesNullButNoOtherKindOfHandle) {
  check(C_CALL(griffin_buffer_free, nullptr), {{0}});
  check(C_CALL(griffin_ec_payments_free, nullptr), {{0}});
  check(C_CALL(griffin_ec_table_free, nullptr), {{0}});
  check(C_CALL(griffin_engine_free, nullptr), {{0}});
  check(C_CALL(griffin_generations_free, nullptr), {{0}});
  check(C_CALL(griffin_model_free, nullptr), {{0}});
  check(C_CALL(griffin_nn_packed_weight_free, nullptr), {{0}});
  check(C_CALL(griffin_stream_free, nullptr));
}

}  // namespace
}  // namespace griffin::test
