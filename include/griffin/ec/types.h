/// What every curve call shares: formats, statuses, tables and options.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "griffin/buffer.h"
#include "griffin/device.h"
#include "griffin/stream.h"
#include "griffin/tensor.h"

namespace griffin::ec {

/// SEC 1 compressed or uncompressed, or BIP 340 x-only (which, as an input, means an even y).
enum class Format : std::uint8_t { compressed, uncompressed, xonly };

inline constexpr std::int64_t kScalarSize = 32;

constexpr std::int64_t point_size(Format format) {
  return format == Format::compressed ? 33 : format == Format::uncompressed ? 65 : 32;
}

/// The byte written to `status` for each row. A row with two faults reports its point.
enum class Status : std::uint8_t {
  ok = 0,
  invalid_scalar = 1,  ///< From the group order n up; or zero, except as a tweak.
  invalid_point = 2,   ///< A wrong prefix, a coordinate from p up, or not on the curve.
  infinity = 3,        ///< The result is the point at infinity, which has no encoding.
  /// r or s is out of range. In `recover` also the recovery id, or an r that belongs to no point.
  invalid_signature = 4,
  high_s = 5,           ///< An ECDSA s above n/2, without `Options::allow_high_s`.
  wrong_signature = 6,  ///< It is well formed, but not that key's signature of that message.
  invalid_index = 7,    ///< A BIP 32 index that is hardened or negative.
  /// The row's offsets fall, or leave their operand. Offsets on the host throw instead.
  invalid_offsets = 8,
  missing = 9,     ///< A null. Only Python gives it.
  malformed = 10,  ///< A value of the wrong length, or text that is not hex. Likewise.
};

/// The cause in words, for an error message.
std::string to_string(Status status);

inline constexpr int kNarrowestWindow = 4;
inline constexpr int kWidestWindow = 26;  ///< Nine windows instead of ten would take 120 GB.

/// The bytes of the table of multiples of G for a window in that range.
std::int64_t table_size(int window);

/// How a variable-time call's table of multiples of G is sized.
struct TableOptions {
  /// Bits of the scalar that one table entry covers at most, from 4 to 26. Wider is faster, but
  /// takes more memory and time to build. 0 picks the fastest for the batch that fits.
  int window = 0;
  /// A cap in bytes on the table plus a call's scratch. 0 leaves it to the free memory.
  std::int64_t max_memory = 0;
};

namespace detail {
struct Table;
}

/// Precomputed multiples of G. Keep one to spare many variable-time calls from building their own.
/// The first of those builds it; a constant-time call takes only its devices. It holds nothing
/// secret, so copies share it, and so may threads and streams.
class KeyTable {
 public:
  /// `expected_rows` is the total over all the calls that will use the table.
  KeyTable(Device device, std::int64_t expected_rows, const TableOptions& options = {});

  /// For calls that `devices` share: each holds a table of its own, once however often it is
  /// listed.
  KeyTable(const std::vector<Device>& devices, std::int64_t expected_rows,
           const TableOptions& options = {});

  /// Builds it now, so that the first variable-time call need not wait.
  void build() const;

  [[nodiscard]] const std::vector<Device>& devices() const;
  [[nodiscard]] int window() const;         ///< On the first device.
  [[nodiscard]] std::int64_t size() const;  ///< In bytes, on the first device.

 private:
  friend struct detail::Table;
  std::shared_ptr<const detail::Table> table_;
};

/// Which results of a call on host operands are computed again with libsecp256k1. A mismatch
/// throws. Operands on a GPU never visit the host, so they cannot be verified.
enum class Verify : std::uint8_t { none, sample, all };

struct WorkerStats {
  std::int64_t rows = 0;
  bool failed = false;
};

/// Where the time of a call on host operands went, in seconds. On a GPU the stages overlap, so
/// they add up to more than `total`.
struct Stats {
  double table = 0;
  double prepare = 0;  ///< Copies between pageable and pinned memory.
  double upload = 0;
  double compute = 0;
  double download = 0;
  double verify = 0;
  double total = 0;
  std::int64_t verified_rows = 0;
  std::vector<WorkerStats> workers{};  ///< One for each of `Options::devices`, if it lists several.
  std::int64_t invalid_rows = 0;       ///< Those whose status is not ok.
};

struct Options {
  Format format = Format::compressed;
  /// What computes on host operands: by default the devices of `table`, or else the CPU. Each entry
  /// is a worker that takes chunks of rows. If one fails, the others finish its chunks.
  std::vector<Device> devices{};
  /// False selects faster kernels, whose time and memory addresses depend on the scalars. Whoever
  /// shares the machine may recover the scalars from that, so use it only for public ones. Calls
  /// that take no secret always run those kernels.
  bool constant_time = true;
  /// Without one, a variable-time call that multiplies G builds its own, by `table_options`.
  const KeyTable* table = nullptr;
  TableOptions table_options{};
  Verify verify = Verify::sample;
  /// If set, the call adds its times to it.
  Stats* stats = nullptr;
  /// Lets `verify_ecdsa` accept an s above n/2.
  bool allow_high_s = false;
};

/// The bytes of workspace that serve `public_keys`, `multiply` and `tweak_add`, in either mode, for
/// up to `rows` rows in `device`'s memory. A table built for the call is not part of it. Several
/// devices take no workspace.
std::int64_t workspace_size(std::int64_t rows, Device device, const Options& options = {});

/// The same for the one function that is named. Groups and messages have no fixed size, so it
/// throws if those would have to go from the host to a GPU.
std::int64_t workspace_size(std::string_view operation, std::int64_t rows, Device device,
                            const Options& options = {});

}  // namespace griffin::ec
