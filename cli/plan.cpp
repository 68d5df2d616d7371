#include "cli/plan.h"

#include "core/cpu.h"
#include "core/fail.h"
#include "core/log.h"
#include "ec/math/windows.h"
#include "griffin/error.h"

namespace griffin::cli {
namespace {

/// About what loading the driver and making a context take.
constexpr double kCudaStartSeconds = 0.5;

/// Roughly a CPU thread's rows, or table entries, a second. Only the order of magnitude matters.
constexpr double kFixedBaseRate = 800e3;
constexpr double kVariableBaseRate = 30e3;
constexpr double kTableRate = 9e6;

/// A pipe's table is sized for this many times the rows so far, so it is rebuilt only a few times.
constexpr std::int64_t kPipeGrowth = 4;

/// The CPU's blocks stay in its last cache. A GPU's hold about a million rows, which fill it.
constexpr std::int64_t kCpuBlockSize = 8 << 20;
constexpr std::int64_t kGpuBlockSize = 64 << 20;

/// Without --window or --max-memory, the CPU's memory must not grow with the input. A wider table
/// would save few additions.
constexpr std::int64_t kDefaultCpuMemory = 256 << 20;

bool repays_starting_cuda(const CurveCommand& command, std::int64_t rows) {
  const int window = command.options.table_options.window;
  const double entries = window == 0 ? 0 : static_cast<double>(ec::WindowLayout(window).entries());
  const double rate = command.operation == Operation::multiply ? kVariableBaseRate : kFixedBaseRate;
  return entries / kTableRate + static_cast<double>(rows) / rate >
         kCudaStartSeconds * core::cpu_threads();
}

}  // namespace

Plan::Plan(const CurveCommand& command, Stages& stages)
    : command_(command),
      stages_(stages),
      may_move_to_gpu_(command.device == "auto" && !command.options.constant_time) {
  if (command.device == "auto" || command.device == "cpu") return;
  if (command.options.constant_time && command.device.starts_with("cuda")) {
    core::fail("--constant-time", "runs on the CPU alone, so --device cannot be {}",
               command.device);
  }
  open_device();
}

void Plan::open_device() {
  const Stopwatch stopwatch(stages_.start_up);
  may_move_to_gpu_ = false;
  device_ = Device::parse(command_.device);
  synchronize(device_);  // Makes the context now, so that its time is not charged to a later stage.
}

void Plan::update(std::int64_t rows, std::optional<double> share_read) {
  const auto expected =
      static_cast<std::int64_t>(static_cast<double>(rows) / share_read.value_or(1));
  const std::int64_t planned = share_read ? expected : kPipeGrowth * expected;
  if (may_move_to_gpu_ && repays_starting_cuda(command_, expected)) {
    try {
      open_device();
      fit_table(expected, planned);
    } catch (const Error& refusal) {
      // Nobody asked for the GPU, so one that is full or busy is no reason to stop.
      core::log_debug("--device auto", "staying on the CPU after: {}", refusal.what());
      device_ = Device::cpu();
    }
  }
  fit_table(expected, planned);
}

void Plan::fit_table(std::int64_t expected, std::int64_t planned) {
  const ec::Options options = this->options();
  if (command_.operation == Operation::multiply || options.constant_time) return;
  // A file's estimate wavers from block to block, which is no reason for a new table.
  const bool outgrown = options.table_options.window == 0 && expected > 2 * table_rows_;
  if (table_ && table_->device() == device_ && !outgrown) return;

  const Stopwatch stopwatch(stages_.library.table);
  table_rows_ = planned;
  table_.reset();  // First, so that the two never add up to more than --max-memory.
  table_.emplace(device_, table_rows_, options.table_options);
}

std::int64_t Plan::block_size() const { return device_.is_cuda() ? kGpuBlockSize : kCpuBlockSize; }

ec::Options Plan::options() const {
  ec::Options options = command_.options;
  options.device = device_;
  options.table = table_ ? &*table_ : nullptr;
  options.stats = &stages_.library;
  ec::TableOptions& table = options.table_options;
  if (device_.is_cpu() && table.window == 0 && table.max_memory == 0) {
    table.max_memory = kDefaultCpuMemory;
  }
  return options;
}

std::string Plan::describe() const {
  if (command_.options.constant_time) return to_string(device_) + ", constant-time";
  if (!table_) return to_string(device_);
  return fmt::format("{}, window {}, table {:.1f} MB", to_string(device_), table_->window(),
                     static_cast<double>(table_->size()) / 1e6);
}

}  // namespace griffin::cli
