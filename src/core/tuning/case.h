/// What is tuned, and the knobs that it has.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/partition.h"
#include "griffin/device.h"
#include "griffin/tensor.h"

namespace griffin::tuning {

enum class Kernel : std::uint8_t {
  table,  ///< Building the table of multiples of G, and then using it.
  public_keys,
  multiply,
  tweak_add,
  gemm,
  gemm_activation,
  gemm_swiglu,
};

inline constexpr std::array<std::string_view, 7> kKernelNames{
    "table", "public_keys", "multiply", "tweak_add", "gemm", "gemm_activation", "gemm_swiglu"};

enum class Operands : std::uint8_t {
  plain,     ///< On the device that computes, with weights as [out, in].
  in_out,    ///< Weights as [in, out].
  packed,    ///< Weights in the CPU's panels.
  pinned,    ///< On their way through a GPU from pinned host memory,
  pageable,  ///< or from any other.
};

inline constexpr std::array<std::string_view, 5> kOperandsNames{"plain", "in_out", "packed",
                                                                "pinned", "pageable"};

/// Far beyond any memory, and low enough that nothing derived from a size overflows.
inline constexpr std::int64_t kLargestSize = std::int64_t{1} << 40;

struct Case {
  Kernel kernel = Kernel::table;
  std::int64_t rows = 0;
  Operands operands = Operands::plain;
  // Only a GEMM has these.
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  DType dtype = DType::float32;

  [[nodiscard]] constexpr bool is_gemm() const { return kernel >= Kernel::gemm; }
  [[nodiscard]] constexpr bool is_pipeline() const { return operands >= Operands::pinned; }
  friend bool operator==(const Case&, const Case&) = default;
};

/// As in "public_keys, 4M rows, pinned host memory".
std::string describe(const Case& measured);

/// The rows of the calls that are like the measured one. Other sizes must be equal.
core::Range reach_of(const Case& measured, Device device);

/// Zero leaves a knob to its planner. docs/tuning.md says what each does.
struct Values {
  int window = 0;
  int ladder_window = 0;
  int block_threads = 0;
  int blocks_per_processor = 0;
  int rows_per_thread = 0;
  int chunk_rows = 0;
  int tile_rows = 0;
  int tile_width = 0;
  int cluster = 0;
  int splits = 0;
  int stages = 0;
  int cublaslt = 0;
  int threads = 0;
  int batch_rows = 0;
  int block_depth = 0;
  int band_rows = 0;

  [[nodiscard]] bool empty() const { return *this == Values{}; }
  friend bool operator==(const Values&, const Values&) = default;
};

constexpr int value_or(int tuned, int planned) { return tuned != 0 ? tuned : planned; }

using Field = int Values::*;

struct Knob {
  std::string_view name;
  Field value;
  int least;
  int most;
  int step = 1;  ///< Values are multiples of it.

  [[nodiscard]] constexpr bool allows(std::int64_t wanted) const {
    return wanted >= least && wanted <= most && wanted % step == 0;
  }
};

/// The planners rely on these bounds: nothing outside them gets past the file's reader.
inline constexpr std::array kKnobs{
    Knob{"window", &Values::window, 4, 26},
    Knob{"ladder_window", &Values::ladder_window, 1, 5},
    Knob{"block_threads", &Values::block_threads, 128, 512, 128},
    Knob{"blocks_per_processor", &Values::blocks_per_processor, 1, 4},
    Knob{"rows_per_thread", &Values::rows_per_thread, 1, 128},
    Knob{"chunk_rows", &Values::chunk_rows, 1 << 10, 1 << 23},
    Knob{"tile_rows", &Values::tile_rows, 8, 512},
    Knob{"tile_width", &Values::tile_width, 8, 512},
    Knob{"cluster", &Values::cluster, 1, 4},
    Knob{"splits", &Values::splits, 1, 4},
    Knob{"stages", &Values::stages, 2, 16},
    Knob{"cublaslt", &Values::cublaslt, 1, 8},
    Knob{"threads", &Values::threads, 1, 1 << 12},
    Knob{"batch_rows", &Values::batch_rows, 16, 1 << 14},
    Knob{"block_depth", &Values::block_depth, 128, 1536, 32},
    Knob{"band_rows", &Values::band_rows, 6, 2304, 6}};

constexpr const Knob& knob_of(Field value) {
  const Knob* knob = kKnobs.data();
  while (knob->value != value) ++knob;
  return *knob;
}

/// Those that are set, as in "cluster 2, stages 3".
std::string describe(const Values& values);

/// What a planner settles on.
struct Choice {
  Case part;
  Values values;
};

}  // namespace griffin::tuning
