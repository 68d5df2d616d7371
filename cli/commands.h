/// What the command line can ask for. Each `run` returns the exit status, or throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/nn/shapes.h"
#include "cli/read/options.h"
#include "griffin/ec.h"

namespace griffin::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

struct DevicesCommand {};

struct BenchCommand {
  std::vector<std::string> names;
  std::string device = "auto";
  bool all = false;
  bool power = false;
  bool json = false;
  bench::Draw draw;
};

struct TuneCommand {
  std::vector<std::string> names;
  std::vector<std::string> sizes;
  std::optional<DType> dtype;
  std::string device;  ///< Empty for one device of each kind.
  bool show = false;
};

enum class Operation : std::uint8_t { pubkeys, multiply, tweak };
enum class OutputFormat : std::uint8_t { hex, bin };
enum class OnInvalid : std::uint8_t { stop, mark };

struct CurveCommand {
  Operation operation = Operation::pubkeys;
  std::vector<std::string> inputs{"-"};
  std::string output = "-";
  std::optional<std::string> scalar_file{};
  std::optional<std::string> point{};  ///< Well formed, though maybe not on the curve.
  Spelling input_format = Spelling::hex64;
  std::optional<ec::Format> point_format{};
  OutputFormat output_format = OutputFormat::hex;
  OnInvalid on_invalid = OnInvalid::stop;
  std::optional<std::string> column{};
  std::optional<std::string> point_column{};
  std::optional<std::string> scalar_column{};
  std::optional<std::string> keep_column{};
  std::optional<char> delimiter{};
  std::optional<bool> has_header{};
  std::string device = "auto";
  ec::Options options{};  ///< Those that the user sets directly.
  bool stats = false;
};

int run(const DevicesCommand& command);
int run(const BenchCommand& command);
int run(const TuneCommand& command);
int run(const CurveCommand& command);

}  // namespace griffin::cli
