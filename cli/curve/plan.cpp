#include "cli/curve/plan.h"

#include <algorithm>

#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/log.h"
#include "griffin/error.h"

namespace griffin::cli {
namespace {

/// About what loading the driver and making a context take.
constexpr double kCudaStartSeconds = 0.5;

/// Roughly a CPU thread's rows, or bytes of table, a second. Only the order of magnitude matters.
constexpr double kConstantTimeFixedBaseRate = 200e3;
constexpr double kFixedBaseRate = 800e3;
constexpr double kVariableBaseRate = 30e3;
constexpr double kTableRate = 576e6;

/// A pipe's table is sized for this many times the rows so far, so it is rebuilt only a few times.
constexpr std::int64_t kPipeGrowth = 4;

/// The lines of a batch for each GPU. More would fill its pipeline better, but take longer to pin.
constexpr std::int64_t kGpuLines = 1 << 19;

/// Without --window or --max-memory, the CPU's memory must not grow with the input. A wider table
/// would save few additions.
constexpr std::int64_t kDefaultCpuMemory = 256 << 20;

bool multiplies_points(Operation operation) {
  return operation == Operation::multiply || operation > Operation::derive;
}

bool repays_starting_cuda(const CurveCommand& command, std::int64_t rows) {
  const bool constant_time = command.options.constant_time;
  const int window = constant_time ? 0 : command.options.table_options.window;
  const double table = window == 0 ? 0 : static_cast<double>(ec::table_size(window));
  const double rate = multiplies_points(command.operation) ? kVariableBaseRate
                      : constant_time                      ? kConstantTimeFixedBaseRate
                                                           : kFixedBaseRate;
  return table / kTableRate + static_cast<double>(rows) / rate >
         kCudaStartSeconds * core::cpu_threads();
}

/// This rank's part of what --device lists. The ranks of a machine take the entries in turn.
std::vector<Device> choose_devices(const std::string& names, const Seat& seat) {
  std::vector<Device> listed = parse_devices(names);
  if (seat.ranks == 1) return listed;
  if ((names == "auto" || names == "cuda") && listed.front().is_cuda()) {
    listed = parse_devices("cuda:all");
    listed.resize(std::min<std::size_t>(listed.size(), seat.local_ranks));
  }
  std::vector<Device> own;
  for (std::size_t i = seat.local_rank % listed.size(); i < listed.size(); i += seat.local_ranks) {
    own.push_back(listed[i]);
  }
  return own;
}

}  // namespace

Plan::Plan(const CurveCommand& command, const Seat& seat, Stages& stages)
    : command_(command),
      seat_(seat),
      stages_(stages),
      workers_{{Device::cpu()}},
      may_move_to_gpu_(command.device == "auto") {
  if (command.device != "auto" && command.device != "cpu") open_devices();
}

void Plan::open_devices() {
  may_move_to_gpu_ = false;
  const Stopwatch stopwatch(stages_.start_up);
  const std::vector<Device> devices = choose_devices(command_.device, seat_);
  // Contexts are made now, so that their time is not charged to a later stage.
  std::vector<std::string> faults(devices.size());
  core::run_workers(static_cast<int>(devices.size()), [&](int i) {
    try {
      if (devices[i].is_cuda()) core::gpu::bind_thread("--device", devices[i]);
      synchronize(devices[i]);
    } catch (const Error& fault) {
      faults[i] = fault.what();
    }
  });
  if (std::count(faults.begin(), faults.end(), "") == 0) throw Error(faults.front());
  employ(devices);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (faults[i].empty()) continue;
    core::warn(fmt::format("{} failed, so the others take over its rows: {}", to_string(devices[i]),
                           faults[i]));
    workers_[i].stats.failed = true;
  }
  fit_portion();
}

void Plan::employ(const std::vector<Device>& devices) {
  workers_.clear();
  for (const Device device : devices) workers_.push_back({device});
  table_.reset();
  fit_portion();
}

void Plan::fit_portion() {
  constexpr std::int64_t kMostGpus = 8;  // No host feeds more.
  std::vector<Device> gpus = working_devices();
  std::erase(gpus, Device::cpu());
  const std::lock_guard lock(portion_mutex_);
  portion_ = {};
  if (gpus.empty()) return;
  portion_.device = gpus.front();
  portion_.lines = std::min<std::int64_t>(std::ssize(gpus), kMostGpus) * kGpuLines;
  portion_.bytes = portion_.lines * static_cast<std::int64_t>(kScalarDigits);
}

void Plan::update(std::int64_t rows, std::optional<double> share_read) {
  const auto expected =
      static_cast<std::int64_t>(static_cast<double>(rows) / share_read.value_or(1));
  const std::int64_t planned = share_read ? expected : kPipeGrowth * expected;
  if (may_move_to_gpu_ && repays_starting_cuda(command_, expected)) {
    try {
      open_devices();
      fit_table(expected, planned);
    } catch (const Error& refusal) {
      // Nobody asked for the GPU, so one that is full or busy is no reason to stop.
      core::log_debug("--device auto", "staying on the CPU after: {}", refusal.what());
      employ({Device::cpu()});
    }
  }
  fit_table(expected, planned);
}

void Plan::fit_table(std::int64_t expected, std::int64_t planned) {
  collect_stats();
  // The thread that builds the table is not always the one that then uses it.
  if (const Device gpu = portion().device; gpu.is_cuda()) core::gpu::bind_thread("--device", gpu);
  if (command_.operation == Operation::multiply || command_.options.constant_time) return;
  // A file's estimate wavers from batch to batch, which is no reason for a new table.
  const bool outgrown = table_options().window == 0 && expected > 2 * table_rows_;
  if (table_ && !outgrown) return;

  const Stopwatch stopwatch(stages_.library.table);
  table_rows_ = planned;
  table_.reset();  // First, so that the two never add up to more than --max-memory.
  const std::vector<Device>& served =
      table_.emplace(working_devices(), table_rows_, table_options()).devices();
  table_->build();
  for (Worker& worker : workers_) {
    if (std::count(served.begin(), served.end(), worker.device) == 0) worker.stats.failed = true;
  }
  fit_portion();
}

Portion Plan::portion() const {
  const std::lock_guard lock(portion_mutex_);
  return portion_;
}

ec::Options Plan::options() {
  collect_stats();
  ec::Options options = command_.options;
  options.devices = working_devices();
  options.table = table_ ? &*table_ : nullptr;
  options.table_options = table_options();
  options.stats = &stages_.library;
  return options;
}

/// The library numbers the workers of its last call, which had none that failed before.
void Plan::collect_stats() {
  auto worker = workers_.begin();
  for (const ec::WorkerStats& stats : std::exchange(stages_.library.workers, {})) {
    while (worker->stats.failed) ++worker;
    worker->stats = {.rows = worker->stats.rows + stats.rows, .failed = stats.failed};
    ++worker;
    if (stats.failed) fit_portion();
  }
}

std::vector<Device> Plan::working_devices() const {
  std::vector<Device> devices;
  for (const Worker& worker : workers_) {
    if (!worker.stats.failed) devices.push_back(worker.device);
  }
  return devices;
}

ec::TableOptions Plan::table_options() const {
  ec::TableOptions table = command_.options.table_options;
  const bool has_cpu = std::any_of(workers_.begin(), workers_.end(),
                                   [](const Worker& worker) { return worker.device.is_cpu(); });
  if (has_cpu && table.window == 0 && table.max_memory == 0) table.max_memory = kDefaultCpuMemory;
  return table;
}

std::string Plan::describe() {
  collect_stats();
  std::string text;
  for (const Worker& worker : workers_) text += to_string(worker.device) + ",";
  text.pop_back();
  if (command_.options.constant_time) text += ", constant-time";
  if (table_) {
    text += fmt::format(", window {}, table {:.1f} MB", table_->window(),
                        static_cast<double>(table_->size()) / 1e6);
  }
  for (std::size_t i = 0; workers_.size() > 1 && i < workers_.size(); ++i) {
    text += fmt::format("\n  worker {} ({}) {}", i, to_string(workers_[i].device),
                        workers_[i].stats.failed
                            ? "failed"
                            : fmt::format("shared {} rows", workers_[i].stats.rows));
  }
  return text;
}

}  // namespace griffin::cli
