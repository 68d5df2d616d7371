#include "cli/jobs/ranges.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "cli/arguments.h"

namespace griffin::cli {
namespace {

/// Numbers or FIRST-LAST, with `separator` between them, that are all below `limit`.
std::vector<core::Range> parse_ranges(std::string_view option, std::string_view text,
                                      char separator, std::int64_t limit) {
  const auto number = [&](std::string_view digits) {
    std::int64_t value = -1;
    const char* const end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value).ptr == end && value >= 0 && value < limit)
      return value;
    throw UsageError(
        fmt::format("{}: give numbers from 0 to {}, or ranges such as 5-9, with {} between them",
                    option, limit - 1, separator));
  };
  std::vector<core::Range> ranges;
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find(separator, start);
    const std::string_view part = text.substr(start, end - start);
    const std::size_t dash = part.find('-');
    const std::int64_t first = number(part.substr(0, dash));
    const std::int64_t last =
        dash == std::string_view::npos ? first : number(part.substr(dash + 1));
    if (last < first)
      throw UsageError(fmt::format("{}: the range {}-{} runs backwards", option, first, last));
    ranges.push_back({first, last + 1});
  }
  return ranges;
}

}  // namespace

void parse_path(std::string_view text, JobOptions& job) {
  constexpr double kMostPaths = 1e12;
  constexpr std::size_t kDeepest = 255;
  job.path_is_from_master = text.starts_with("m/") || text.starts_with("M/");
  if (text.find_first_of("'hH") != std::string_view::npos) {
    throw UsageError(
        "--path: a hardened child needs the private key; give the path below the xpub");
  }
  job.path = parse_ranges("--path", text.substr(job.path_is_from_master ? 2 : 0), '/',
                          std::int64_t{1} << 31);
  double paths = 1;
  for (const core::Range level : job.path) paths *= static_cast<double>(level.size());
  if (paths > kMostPaths || job.path.size() > kDeepest) {
    throw UsageError("--path: it may spell at most 10^12 keys, 255 levels deep");
  }
}

void parse_labels(std::string_view text, JobOptions& job) {
  constexpr std::int64_t kMostLabels = 1'000'000;
  for (const core::Range range : parse_ranges("--labels", text, ',', std::int64_t{1} << 32)) {
    if (std::ssize(job.labels) + range.size() > kMostLabels + 1)
      throw UsageError("--labels: give at most 1,000,000");
    for (std::int64_t label = range.begin; label < range.end; ++label)
      job.labels.push_back(static_cast<std::uint32_t>(label));
  }
  std::ranges::sort(job.labels);
  job.labels.erase(std::ranges::unique(job.labels).begin(), job.labels.end());
}

}  // namespace griffin::cli
