#include "griffin/device.h"

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <sstream>

#include "core/cpu.h"
#include "core/gpu.h"
#include "griffin/buffer.h"
#include "griffin/stream.h"
#include "support/devices.h"

namespace griffin {
namespace {

using test::fails_with;

TEST(Devices, TheCpuComesFirst) {
  const DeviceInfo cpu = devices().front();
  EXPECT_EQ(cpu.device, Device::cpu());
  EXPECT_FALSE(cpu.name.empty());
  EXPECT_GE(cpu.processors, 1);
  EXPECT_GT(cpu.memory, 0);
  EXPECT_EQ(cpu.compute_capability, 0);
}

TEST(Devices, CpusOfOneBrandAreNamedByGeneration) {
  const auto name = [](const std::string& text) {
    return core::cpu_name(std::istringstream(text));
  };
  const std::string brand = "cpu family\t: 25\nmodel name\t: AMD EPYC\n";
  EXPECT_EQ(name(brand + "model\t\t: 1\n"), "AMD EPYC (family 25, model 1)");
  EXPECT_EQ(name("model\t\t: 17\n" + brand), "AMD EPYC (family 25, model 17)");
  EXPECT_EQ(name(brand + "\nmodel\t\t: 1\n"), "AMD EPYC");  // That model is the next CPU's.
  EXPECT_EQ(name("processor\t: 0\nCPU part\t: 0xd40\n"), "CPU");
  EXPECT_EQ(name(""), "CPU");
}

TEST(Devices, AutoIsTheFirstGpuOrElseTheCpu) {
  const std::vector<DeviceInfo> all = devices();
  EXPECT_EQ(Device::parse("auto"), all.size() > 1 ? all[1].device : Device::cpu());
}

TEST(Devices, HaveNames) {
  EXPECT_EQ(to_string(Device::cpu()), "cpu");
  EXPECT_EQ(to_string(Device::cuda(3)), "cuda:3");
}

TEST(Devices, AreListedWithCommas) {
  EXPECT_THAT(parse_devices("cpu,auto,cpu"),
              testing::ElementsAre(Device::cpu(), Device::best(), Device::cpu()));
  for (const char* names : {"", "cpu,", ",cpu"}) {
    EXPECT_THAT([&] { parse_devices(names); }, fails_with("'' is not auto, cpu, cuda"));
  }
  if (Device::best().is_cpu()) {
    EXPECT_THAT([] { parse_devices("cuda:all"); }, fails_with("cuda:all is not available: "));
  } else {
    EXPECT_EQ(parse_devices("cpu,cuda:all").size(), devices().size());
  }
}

TEST(Devices, AMalformedNameIsRefused) {
  for (const std::string name : {"", "gpu", "CPU", "cpu:0", "cuda:", "cuda:-1", "cuda:0x",
                                 "cuda:0 ", "cuda0", "cuda:99999999999"}) {
    EXPECT_THAT([&] { Device::parse(name); }, fails_with("'" + name + "' is not auto, cpu, cuda"));
  }
}

TEST(Devices, AnAbsentGpuIsRefusedWhereverItIsNamed) {
  constexpr Device kAbsent = Device::cuda(999);
  EXPECT_THAT([] { Device::parse("cuda:999"); }, fails_with("cuda:999 is not available: "));
  EXPECT_THAT([=] { device_info(kAbsent); }, fails_with("cuda:999 is not available: "));
  EXPECT_THAT([=] { return Buffer(1, kAbsent); }, fails_with("available: "));
  EXPECT_THAT([=] { return Stream(kAbsent); }, fails_with("available: "));
}

/// Prints what a process that can see no GPU is told. CUDA reads the variable only once.
[[noreturn]] void report_with_gpus_hidden() {
  setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1);
  std::fprintf(stderr, "%zu device, best %s\n", devices().size(),
               to_string(Device::best()).c_str());
  const std::vector<std::function<void()>> requests{[] { Device::parse("cuda"); },
                                                    [] { Buffer::pinned(1); }};
  for (const auto& request : requests) {
    try {
      request();
    } catch (const Error& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
  }
  std::exit(0);
}

TEST(DevicesDeathTest, WithNoGpuTheCpuServesAndTheReasonIsGiven) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::string reason = core::kCudaBuilt ? "[^\n]*(driver|device)[^\n]*" : "[^\n]*CUDA=on";
  EXPECT_EXIT(report_with_gpus_hidden(), testing::ExitedWithCode(0),
              "1 device, best cpu\ndevice: cuda:0 is not available: " + reason +
                  "\nBuffer::pinned: no GPU is available: " + reason);
}

using EveryDevice = test::DeviceTest;
GRIFFIN_ON_EVERY_DEVICE(EveryDevice);

TEST_P(EveryDevice, IsFoundByItsName) { EXPECT_EQ(Device::parse(to_string(device())), device()); }

TEST_P(EveryDevice, IsDescribed) {
  const DeviceInfo info = device_info(device());
  EXPECT_EQ(info.device, device());
  EXPECT_FALSE(info.name.empty());
  EXPECT_GE(info.processors, 1);
  EXPECT_GT(info.memory, 0);
  EXPECT_EQ(info.compute_capability >= 80, device().is_cuda());
}

}  // namespace
}  // namespace griffin
