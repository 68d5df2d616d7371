/// What the command line can ask for. Each `run` returns the exit status, or throws.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/nn/shapes.h"
#include "cli/read/options.h"
#include "core/partition.h"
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

enum class Operation : std::uint8_t { pubkeys, multiply, tweak, derive, verify, recover, scan };
enum class Scheme : std::uint8_t { schnorr, ecdsa };
enum class OutputFormat : std::uint8_t { hex, bin };
enum class OnInvalid : std::uint8_t { stop, mark };

/// What only derive, verify, recover and scan are told.
struct JobOptions {
  /// Each is a name in the header, or a position from 1. The job says what they hold.
  std::array<std::optional<std::string>, 3> columns{};
  Scheme scheme = Scheme::schnorr;
  std::vector<std::uint32_t> labels{0};  ///< Sorted. 0 is for change, which every wallet may have.
  std::vector<core::Range> path{};       ///< The indices at each level below the xpub.
  bool path_is_from_master = false;
  bool taproot = false;
};

struct CurveCommand {
  Operation operation = Operation::pubkeys;
  std::vector<std::string> inputs{"-"};  ///< For derive, the file with the xpub.
  std::string output = "-";
  std::optional<std::string> scalar_file{};  ///< For scan, the scan key, and then the spend key.
  std::optional<std::string> point{};        ///< Well formed, though maybe not on the curve.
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
  JobOptions job{};

  /// Whether it is one of the whole jobs, which take no scalar a row.
  [[nodiscard]] bool is_job() const { return operation >= Operation::derive; }
};

int run(const DevicesCommand& command);
int run(const BenchCommand& command);
int run(const TuneCommand& command);
int run(const CurveCommand& command);

}  // namespace griffin::cli
