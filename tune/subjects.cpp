#include "tune/subjects.h"

#include <algorithm>
#include <span>

#include "core/cpu.h"
#include "core/gpu.h"
#include "ec/choices.h"
#include "ec/cpu/backend.h"
#include "ec/tuning_case.h"
#include "nn/dense/tuning_case.h"

namespace griffin::tune {
namespace {

using tuning::Case;
using tuning::Kernel;
using tuning::Operands;

constexpr std::int64_t kKilo = 1 << 10;
constexpr std::int64_t kMega = 1 << 20;

constexpr Case kGpuCurveCases[] = {{Kernel::table, 256 * kKilo},
                                   {Kernel::table, kMega},
                                   {Kernel::table, 4 * kMega},
                                   {Kernel::table, 16 * kMega},
                                   {Kernel::table, 64 * kMega},
                                   {Kernel::public_keys, 256 * kKilo},
                                   {Kernel::public_keys, kMega},
                                   {Kernel::public_keys, 4 * kMega},
                                   {Kernel::public_keys, 16 * kMega},
                                   {Kernel::public_keys, 64 * kMega},
                                   {Kernel::public_keys, 4 * kMega, Operands::pinned},
                                   {Kernel::public_keys, 16 * kMega, Operands::pinned},
                                   {Kernel::public_keys, kMega, Operands::pageable},
                                   {Kernel::public_keys, 4 * kMega, Operands::pageable},
                                   {Kernel::public_keys, 16 * kMega, Operands::pageable},
                                   {Kernel::multiply, 256 * kKilo},
                                   {Kernel::multiply, kMega},
                                   {Kernel::tweak_add, kMega},
                                   {Kernel::tweak_add, 4 * kMega}};

/// These are the rows for each thread, so that any processor takes about as long.
constexpr Case kCpuCurveCases[] = {{Kernel::table, kKilo},
                                   {Kernel::table, 4 * kKilo},
                                   {Kernel::table, 16 * kKilo},
                                   {Kernel::public_keys, 4 * kKilo},
                                   {Kernel::public_keys, 16 * kKilo},
                                   {Kernel::multiply, 512},
                                   {Kernel::tweak_add, 2 * kKilo}};

struct DenseCase {
  std::string_view name;
  std::array<std::int64_t, 3> size;
};

// Layers of GPT-2 (768), SmolLM2 (576) and Llama 3 8B (4096).
constexpr DenseCase kGpuDenseCases[] = {
    {"matmul", {1024, 1024, 1024}},     {"matmul", {4096, 4096, 4096}},
    {"linear", {512, 768, 768}},        {"linear", {512, 4096, 4096}},
    {"ffn", {512, 768, 3072}},          {"ffn", {8192, 768, 3072}},
    {"swiglu_mlp", {512, 576, 1536}},   {"swiglu_mlp", {8192, 576, 1536}},
    {"swiglu_mlp", {1, 4096, 14336}},   {"swiglu_mlp", {512, 4096, 14336}},
    {"swiglu_mlp", {4096, 4096, 14336}}};

constexpr DenseCase kCpuDenseCases[] = {
    {"matmul", {1024, 1024, 1024}}, {"linear", {128, 768, 768}},
    {"ffn", {1, 768, 3072}},        {"ffn", {256, 768, 3072}},
    {"swiglu_mlp", {1, 576, 1536}}, {"swiglu_mlp", {512, 576, 1536}}};

ec::Operation operation_named(std::string_view name) {
  return static_cast<ec::Operation>(std::ranges::find(kNames, name) - kNames.begin());
}

std::vector<Subject> usual_curve_subjects(std::string_view name, Device device) {
  const Kernel wanted = ec::case_of(operation_named(name), 0).kernel;
  std::vector<Subject> subjects;
  for (Case part : device.is_cpu() ? std::span<const Case>(kCpuCurveCases) : kGpuCurveCases) {
    if ((part.kernel == Kernel::table ? Kernel::public_keys : part.kernel) != wanted) continue;
    if (device.is_cpu()) part.rows = std::min(part.rows * core::cpu_threads(), ec::cpu::kChunkRows);
    subjects.push_back({device, part});
  }
  return subjects;
}

}  // namespace

std::size_t rank_of(std::string_view name) {
  return operation_named(name) <= ec::Operation::tweak_add ? 1 : 3;
}

std::vector<Subject> subjects_for(std::string_view name, const Size& size,
                                  std::optional<DType> dtype, Device device) {
  std::vector<Subject> subjects;
  if (rank_of(name) == 3) {
    const DType type = dtype.value_or(device.is_cpu() ? DType::float32 : DType::bfloat16);
    for (const Case& part : nn::cases_of("tune", name, {size[0], size[2], size[1], type}, device)) {
      subjects.push_back({device, part});
    }
    return subjects;
  }
  const ec::Operation operation = operation_named(name);
  for (const tuning::Choice& choice : ec::choices_for(operation, size[0], {device, device}, {})) {
    subjects.push_back({device, choice.part});
  }
  if (device.is_cpu()) return subjects;
  for (const Operands operands : {Operands::pinned, Operands::pageable}) {
    subjects.push_back({device, ec::case_of(operation, size[0], operands)});
  }
  return subjects;
}

std::vector<Subject> usual_subjects(std::string_view name, std::optional<DType> dtype,
                                    Device device) {
  if (rank_of(name) == 1) return usual_curve_subjects(name, device);
  std::vector<Subject> subjects;
  for (const auto& [operation, size] :
       device.is_cpu() ? std::span<const DenseCase>(kCpuDenseCases) : kGpuDenseCases) {
    if (operation != name) continue;
    const auto parts = subjects_for(name, {size.begin(), size.end()}, dtype, device);
    subjects.insert(subjects.end(), parts.begin(), parts.end());
  }
  return subjects;
}

bool fits_in_memory(const Subject& subject) {
  const Case& part = subject.part;
  const Device device = subject.device;
  const std::int64_t host = core::free_host_memory();
  const std::int64_t own = device.is_cpu() ? host : core::gpu::free_memory("tune", device);
  if (!part.is_gemm()) {
    constexpr std::int64_t kRowBytes = 100;
    return part.rows * kRowBytes <= (part.is_pipeline() ? host : own) / 2;
  }
  // Each matrix is on the host too, and there may be two weights.
  const std::int64_t elements =
      part.rows * (part.depth + part.columns) + 2 * part.depth * part.columns;
  return 2 * elements * element_size(DType::float32) <= std::min(host, own) / 2;
}

}  // namespace griffin::tune
