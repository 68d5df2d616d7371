#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <ctime>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/size.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/tuning/advice.h"
#include "core/tuning/file.h"
#include "griffin/error.h"
#include "tune/trial.h"

namespace griffin::cli {
namespace {

using tune::Subject;
using Clock = std::chrono::steady_clock;

/// For the usual sizes. It leaves the last case time to finish within two minutes.
constexpr std::chrono::seconds kUsualTimeLimit(100);

std::size_t rank_of(std::string_view name) { return tune::family_of(name).rank(); }

tune::Size read_size(std::string_view text) {
  tune::Size size;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('x', start), text.size());
    const std::string_view side = text.substr(start, end - start);
    const bool is_count = side.find_first_not_of("0123456789kKM") == std::string_view::npos;
    size.push_back(is_count ? parse_size(side).value_or(0) : 0);
    start = end + 1;
  }
  const auto is_valid = [](std::int64_t side) { return side > 0 && side <= tuning::kLargestSize; };
  if (std::ranges::count(tune::operation_names(), size.size(), rank_of) == 0 ||
      !std::ranges::all_of(size, is_valid)) {
    throw UsageError(fmt::format("--size: '{}' is not a size like 4M or 512x4096x14336", text));
  }
  return size;
}

/// Devices of one kind share their entries, so one of them stands for all.
std::vector<DeviceInfo> distinct_devices(const std::string& names) {
  std::vector<DeviceInfo> listed;
  if (names.empty()) {
    listed = devices();
    std::rotate(listed.begin(), listed.begin() + 1, listed.end());  // The GPUs first.
  } else {
    for (const Device device : parse_devices(names)) listed.push_back(device_info(device));
  }
  std::vector<DeviceInfo> distinct;
  for (const DeviceInfo& info : listed) {
    const auto is_alike = [&](const DeviceInfo& other) {
      return other.name == info.name && other.processors == info.processors;
    };
    if (std::ranges::none_of(distinct, is_alike)) distinct.push_back(info);
  }
  return distinct;
}

void add_new(Device device, const std::vector<tuning::Case>& parts,
             std::vector<Subject>& subjects) {
  for (const tuning::Case& part : parts) {
    const Subject subject{device, part};
    if (std::ranges::count(subjects, subject) == 0) subjects.push_back(subject);
  }
}

std::vector<tuning::Case> parts_in_file(Device device) {
  const std::vector<tuning::Kernel> kernels = tune::tunable_kernels();
  std::vector<tuning::Case> parts;
  for (const tuning::Kernel& kernel : kernels) {
    for (const tuning::Entry& entry : tuning::current_store().shelf(kernel).entries) {
      if (entry.is_for(device)) parts.push_back(entry.measured);
    }
  }
  return parts;
}

/// A call cannot tell such an entry from one for a library that its program does not link.
void warn_of_unknown_kernels(const tuning::Store& store) {
  const std::vector<tuning::Kernel> kernels = tune::tunable_kernels();
  const auto is_unknown = [&](const tuning::Record& record) {
    return std::ranges::count(kernels, record.kernel, &tuning::Kernel::name) == 0;
  };
  if (std::ranges::none_of(store.records(), is_unknown)) return;
  core::warn(fmt::format("the tuning file {} has an entry for an unknown kernel", store.path()));
}

/// The names that were given, or else all that take one of the sizes.
std::vector<std::string> names_for(const TuneCommand& command,
                                   const std::vector<tune::Size>& sizes) {
  std::vector<std::string> names = command.names;
  const auto has_no_size = [&](const std::string& name) {
    return !sizes.empty() && std::ranges::count(sizes, rank_of(name), &tune::Size::size) == 0;
  };
  if (names.empty()) {
    names = tune::operation_names();
    std::erase_if(names, has_no_size);
  }
  if (const auto name = std::ranges::find_if(names, has_no_size); name != names.end()) {
    throw UsageError(fmt::format("--size: {} takes {}", *name, tune::family_of(*name).size_form));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (std::ranges::count(names, sizes[i].size(), rank_of) > 0) continue;
    throw UsageError(fmt::format("--size: {} suits none of the names", command.sizes[i]));
  }
  return names;
}

std::vector<Subject> list_subjects(const TuneCommand& command) {
  std::vector<tune::Size> sizes(command.sizes.size());
  std::ranges::transform(command.sizes, sizes.begin(), read_size);
  const std::vector<std::string> names = names_for(command, sizes);
  std::vector<Subject> subjects;
  for (const DeviceInfo& info : distinct_devices(command.device)) {
    const Device device = info.device;
    for (const std::string& name : names) {
      const tune::Family family = tune::family_of(name);
      if (sizes.empty()) add_new(device, family.usual_parts(name, command.dtype, device), subjects);
      for (const tune::Size& size : sizes) {
        if (size.size() != family.rank()) continue;
        add_new(device, family.parts(name, size, command.dtype, device), subjects);
      }
    }
    if (command.show && command.names.empty() && sizes.empty()) {
      add_new(device, parts_in_file(device), subjects);
    }
  }
  return subjects;
}

/// A heading before each device's first subject.
void write_heading(const std::vector<Subject>& subjects, std::size_t index, Output& output) {
  const Device device = subjects[index].device;
  if (index > 0 && subjects[index - 1].device == device) return;
  const DeviceInfo info = device_info(device);
  output.write(fmt::format("{}{}: {}, {} {}\n", index > 0 ? "\n" : "", to_string(device), info.name,
                           info.processors, device.is_cpu() ? "threads" : "multiprocessors"));
}

int show(const TuneCommand& command) {
  const std::vector<Subject> subjects = list_subjects(command);
  Output output;
  const std::string& path = tuning::current_store().path();
  warn_of_unknown_kernels(tuning::current_store());
  output.write(fmt::format("Tuning file: {}\n\n", path.empty() ? "none" : path));
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    write_heading(subjects, i, output);
    const Subject& subject = subjects[i];
    const TuningAdvice advice = tuning::explain(subject.device, family_of(subject).choice(subject));
    std::string settings;
    for (const auto& [name, value] : advice.settings) {
      settings += fmt::format("{}{} {}", settings.empty() ? "" : ", ", name, value);
    }
    output.write(fmt::format("  {}: {}\n    {}\n", advice.part, settings, advice.reason));
  }
  return kSuccess;
}

std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm date{};
  gmtime_r(&now, &date);
  return fmt::format("{}-{:02}-{:02}", 1900 + date.tm_year, 1 + date.tm_mon, date.tm_mday);
}

/// One run of the search over many subjects. Each result is saved as it comes.
class Tuning {
 public:
  Tuning(std::string path, bool limited)
      : path_(std::move(path)),
        end_(limited ? start_ + kUsualTimeLimit : Clock::time_point::max()) {}

  int run(const std::vector<Subject>& subjects) {
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      write_heading(subjects, i, output_);
      output_.write(
          fmt::format("[{:2}/{}] {}: ", i + 1, subjects.size(), describe(subjects[i].part)));
      tune(subjects[i], std::ssize(subjects) - static_cast<std::int64_t>(i));
    }
    const auto seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    output_.write(fmt::format("\n{} of {} cases became faster", gains_.size(), finished_));
    if (!gains_.empty()) {
      output_.write(fmt::format(", by up to {:.2f} times", std::ranges::max(gains_)));
    }
    output_.write(fmt::format(". It took {:.0f} s.\n", seconds));
    if (tune::is_cpu_busy()) {
      output_.write("The CPU was busy with other work. Tune again when it is idle.\n");
    }
    if (finished_ > 0) output_.write(fmt::format("The results are in {}\n", path_));
    return failed_ || finished_ == 0 ? kFailure : kSuccess;
  }

 private:
  void tune(const Subject& subject, std::int64_t left) {
    const Clock::time_point now = Clock::now();
    if (now > end_) return output_.write("skipped, as time is up; tune it by its name\n");
    if (!tune::fits_in_memory(subject)) return output_.write("skipped, as memory is short\n");
    // Most cases take far less than an even share, so a few may take more.
    const Clock::time_point until = now + (end_ - now) / std::max<std::int64_t>(left / 4, 1);
    tune::Finding finding;
    try {
      finding = tune::search(tune::make_trial(subject), [=] { return Clock::now() < until; });
    } catch (const Error& error) {
      output_.write("failed\n");
      return report(error.what());
    }
    const bool keeps_earlier = is_partial(subject, finding) && has_earlier_gain(subject);
    output_.write(fmt::format("{} ({} tried{})\n",
                              keeps_earlier ? "the earlier result stays, as this search was partial"
                                            : summary_of(finding),
                              finding.candidates, finding.cut_short ? ", then time was up" : ""));
    for (const std::string& failure : finding.failures) report(failure);
    if (!keeps_earlier) save(subject, finding);
    ++finished_;
  }

  static bool is_partial(const Subject& subject, const tune::Finding& finding) {
    const bool needs_cpu =
        subject.device.is_cpu() || family_of(subject).demand(subject).host_threads;
    return finding.candidates == 0 || finding.cut_short || (needs_cpu && tune::is_cpu_busy());
  }

  [[nodiscard]] bool has_earlier_gain(const Subject& subject) const {
    const tuning::Store store = tuning::load(path_);
    return std::ranges::any_of(store.shelf(subject.part.kernel).entries,
                               [&](const tuning::Entry& entry) {
                                 return entry.measured == subject.part && !entry.values.empty() &&
                                        entry.is_for(subject.device);
                               });
  }

  static std::string summary_of(const tune::Finding& finding) {
    if (finding.values.empty()) return "the defaults hold";
    return fmt::format("{:.2f} times as fast with {}", finding.speedup, describe(finding.values));
  }

  void save(const Subject& subject, const tune::Finding& finding) {
    tuning::Entry entry = make_entry(subject.device, subject.part, finding.values);
    entry.speedup = finding.speedup;
    entry.date = today();
    tuning::save(path_, entry);
    if (!finding.values.empty()) gains_.push_back(finding.speedup);
  }

  void report(std::string_view failure) {
    print_message(failure);
    failed_ = true;
  }

  Output output_;
  std::string path_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point end_;
  std::vector<double> gains_;
  int finished_ = 0;
  bool failed_ = false;
};

}  // namespace

int run(const TuneCommand& command) {
  if (command.show) return show(command);
  const tuning::Store untuned;
  const tuning::StoreScope scope(untuned);
  const std::vector<Subject> subjects = list_subjects(command);
  const std::string path = tuning::file_path();
  if (path.empty()) {
    core::fail("tune", "there is no file for the results: GRIFFIN_TUNING is off, or HOME is unset");
  }
  tuning::prepare_to_save(path);
  return Tuning(path, command.sizes.empty()).run(subjects);
}

}  // namespace griffin::cli
