#include "nn/backends.h"

#include <omp.h>

#include "core/simd_targets.h"
#include "griffin/threads.h"

#include <hwy/targets.h>

namespace griffin::test {

std::vector<Backend> all_backends() {
  std::vector<Backend> backends;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    backends.push_back({std::string("cpu_") + hwy::TargetName(target), Device::cpu(), target});
  }
  backends.push_back({"cuda", Device::cuda()});
  backends.push_back({"cuda_portable", Device::cuda(), 0, true});
  return backends;
}

std::vector<Backend> cpu_backends() {
  std::vector<Backend> backends = all_backends();
  std::erase_if(backends, [](const Backend& backend) { return backend.device.is_cuda(); });
  return backends;
}

bool runs_hopper_code(Device device) {
  return device_info(device).compute_capability == 90 && !runs_ptx_only();
}

void BackendTest::SetUp() {
  set_up_without_products();
  if (!IsSkipped() && !HasFailure()) skip_without_products(device());
}

void BackendTest::set_up_without_products() {
  threads_ = omp_get_max_threads();
  omp_set_num_threads(3);  // Shares come out uneven, and alike on every machine.
  hwy::SetSupportedTargetsForTest(GetParam().cpu_target);
  if (GetParam().cpu_target != HWY_AVX3) extensions_.emplace(nn::cpu::Extension::none);
  core::settings().portable = GetParam().portable;
  skip_without(device());
}

void BackendTest::TearDown() {
  core::settings() = settings_;
  hwy::SetSupportedTargetsForTest(0);
  omp_set_num_threads(threads_);
}

std::vector<PairPath> pair_paths() {
  using nn::cpu::Extension;
  std::vector<PairPath> paths;
  for (const auto& [extension, name] :
       {std::pair<Extension, std::string>{Extension::avx512_bf16, "AVX3_BF16"},
        {Extension::amx, "AMX"}}) {
    paths.push_back({"emulated_" + name, "emulated " + name, extension, true});
    const nn::cpu::ExtensionLimit limit(extension);
    if (path_of(extension) == nn::cpu::Path::native)
      paths.push_back({name, name, extension, false});
  }
  return paths;
}

void PairTest::SetUp() { set_num_threads(3); }

void PairTest::TearDown() {
  set_num_threads(0);
  core::settings() = settings_;
}

}  // namespace griffin::test
