#include "tune/family.h"

#include <algorithm>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"

namespace griffin::tune {

std::size_t Family::rank() const { return 1 + std::ranges::count(size_form, 'x'); }

std::vector<std::string> operation_names() {
  std::vector<std::string> names;
  for (const auto family : kFamilies) {
    for (const std::string_view name : family().operations()) names.emplace_back(name);
  }
  return names;
}

std::vector<tuning::Kernel> tunable_kernels() {
  std::vector<tuning::Kernel> kernels;
  for (const auto family : kFamilies) {
    std::ranges::copy(family().kernels(), std::back_inserter(kernels));
  }
  return kernels;
}

Family family_of(std::string_view operation) {
  for (const auto family : kFamilies) {
    if (std::ranges::count(family().operations(), operation) > 0) return family();
  }
  core::fail("tune", "no operation is called '{}'", operation);
}

Family family_of(const Subject& subject) {
  for (const auto family : kFamilies) {
    if (std::ranges::count(family().kernels(), subject.part.kernel) > 0) return family();
  }
  core::fail("tune", "no kernel is called '{}'", subject.part.kernel.name);
}

bool fits_in_memory(const Subject& subject) {
  const Demand demand = family_of(subject).demand(subject);
  const std::int64_t host = core::free_host_memory();
  const std::int64_t own =
      subject.device.is_cpu() ? host : core::gpu::free_memory("tune", subject.device);
  return demand.host_bytes <= host / 2 && demand.device_bytes <= own / 2;
}

}  // namespace griffin::tune
