#include "cli/jobs/scatter_guard.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "core/fail.h"

namespace griffin::cli {
namespace {

std::size_t hash_of_bytes(std::span<const std::uint8_t> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

void ScatterGuard::add(std::span<const std::uint8_t> tweak, std::span<const std::uint8_t> outputs,
                       bool is_paid) {
  X x{};
  std::ranges::copy(tweak.subspan(1, x.size()), x.begin());
  if (is_paid) {
    paid_.push_back({x, hash_of_bytes(outputs)});
  } else if (!outputs.empty()) {
    unpaid_.push_back(fingerprint(x));
  }
}

void ScatterGuard::check(const Ranks& ranks) const {
  std::unordered_map<std::size_t, std::size_t> outputs_of_paid;
  bool is_scattered = false;
  const std::size_t most = std::ranges::max(ranks.gather(paid_.size()));
  for (std::size_t i = 0; i < most; ++i) {
    const auto own = i < paid_.size() ? std::optional(paid_[i]) : std::nullopt;
    for (const std::optional<Paid>& paid : ranks.gather(own)) {
      if (!paid) continue;
      const auto first = outputs_of_paid.try_emplace(fingerprint(paid->x), paid->outputs).first;
      is_scattered = is_scattered || first->second != paid->outputs;
    }
  }
  const auto was_paid = [&](std::size_t tweak) { return outputs_of_paid.contains(tweak); };
  if (is_scattered || std::ranges::any_of(unpaid_, was_paid)) {
    core::fail("scan",
               "the rows of a transaction that pays you are not adjacent, so a payment could be "
               "missed; put them in one file, and sort it by transaction");
  }
}

std::size_t ScatterGuard::fingerprint(const X& x) const {
  std::array<std::uint8_t, sizeof(salt_) + sizeof(X)> salted{};
  std::memcpy(salted.data(), salt_.data(), sizeof(salt_));
  std::ranges::copy(x, salted.begin() + sizeof(salt_));
  return hash_of_bytes(salted);
}

}  // namespace griffin::cli
