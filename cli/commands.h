/// What the command line can ask for. Each `run` returns the exit status, or throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "griffin/ec.h"

namespace griffin::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

struct DevicesCommand {};

struct BenchCommand {
  std::vector<std::string> names;
  std::string device = "auto";
  bool json = false;
};

enum class Operation : std::uint8_t { pubkeys, multiply, tweak };

struct CurveCommand {
  Operation operation = Operation::pubkeys;
  std::string input = "-";
  std::string output = "-";
  std::optional<std::string> scalar_file{};
  std::optional<std::string> point{};
  std::string device = "auto";
  ec::Options options{};  ///< Those that the user sets directly.
  bool stats = false;
};

int run(const DevicesCommand& command);
int run(const BenchCommand& command);
int run(const CurveCommand& command);

}  // namespace griffin::cli
