// A BIP 352 scan, as rounds of `kScanRound`. Round 0 takes every transaction where it lies. The few
// that it finds paid come to the host, and go through rounds 1, 2, ... until none has a match left.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/arguments.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/scratch.h"
#include "core/secret.h"
#include "ec/cuda/backend.h"
#include "ec/cuda/gather.h"
#include "ec/ops/operations.h"
#include "ec/run/call.h"
#include "ec/run/scan_keys.h"
#include "griffin/ec/wallet.h"

namespace griffin::ec {
namespace {

using scan_round::kSecretSize;
using ByteVector = std::vector<std::uint8_t>;
using Indices = std::vector<std::int64_t>;

/// A round on a GPU takes at least as long as this many transactions take one of the CPU's threads.
constexpr std::int64_t kRowsToRepayGpu = 32;

struct Transactions {
  ConstTensorView tweaks, outputs, offsets;
};

ConstTensorView rows_view(const ByteVector& bytes, std::int64_t width) {
  return {bytes.data(), DType::uint8, {std::ssize(bytes) / width, width}};
}

/// Rows of `source`, which have `count` elements each, from any device.
template <class T>
std::vector<T> gather(const ConstTensorView& source, std::int64_t count, const Indices& rows,
                      [[maybe_unused]] StreamView stream) {
  std::vector<T> gathered(rows.size() * count);
  const std::int64_t width = count * std::int64_t{sizeof(T)};
  if (source.device.is_cpu()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::memcpy(&gathered[i * count],
                  static_cast<const std::byte*>(source.data) + rows[i] * width, width);
    }
  } else if constexpr (core::kCudaBuilt) {
    cuda::gather_rows(scan_round::kName, source, width, rows, gathered.data(), stream);
  }
  return gathered;
}

/// The rows that a round found paid, and their matches.
struct Round {
  Indices rows;
  std::vector<Match> matches;
};

Round run_round(const Transactions& given, const ScanKeys::Views& keys, const TensorView& status,
                std::uint8_t* secrets, const Options& options, StreamView stream) {
  const std::int64_t rows = status.numel();
  const std::int64_t match_size = sizeof(Match);
  const Device device = given.tweaks.device;
  const core::Scratch memory(scan_round::kName, rows * (match_size + 1), device, {}, stream);
  const ConstTensorView matches(memory.data(), DType::uint8, {rows, match_size}, device);
  const ConstTensorView paid(memory.data() + rows * match_size, DType::uint8, {rows}, device);
  std::optional<ConstTensorView> secret_view;
  if (secrets != nullptr) secret_view.emplace(secrets, DType::uint8, Dims{rows, kSecretSize});
  call(kScanRound,
       {given.tweaks, given.outputs, given.offsets, keys.scan_key, keys.spend_key, keys.k,
        keys.labels, status, paid, matches, secret_view},
       options, {}, stream);

  if (rows == 0) return {};
  const core::Scratch flags(scan_round::kName, rows, Device::cpu(), {}, {});
  if (device.is_cuda()) core::gpu::synchronize_or_interrupt(scan_round::kName, device, stream);
  copy(paid, {flags.data(), DType::uint8, {rows}}, stream);
  synchronize(device, stream);
  Round round;
  for (std::int64_t row = 0; row < rows; ++row) {
    const void* const next = std::memchr(flags.data() + row, 1, rows - row);
    if (next == nullptr) break;
    row = round.rows.emplace_back(static_cast<const std::byte*>(next) - flags.data());
  }
  if (!round.rows.empty()) round.matches = gather<Match>(matches, 1, round.rows, stream);
  return round;
}

Round run_first_round(const Transactions& given, ScanKeys& keys, const TensorView& status,
                      const Options& options, StreamView stream) {
  const Device device = given.tweaks.device;
  if (device.is_cpu()) return run_round(given, keys.for_round(0), status, nullptr, options, stream);
  Round round;
  if constexpr (core::kCudaBuilt) {
    const core::Scratch scratch(scan_round::kName, keys.size(), device, {}, stream);
    const Workspace memory(scratch.data(), keys.size(), device);
    cuda::queue_and_wipe(scan_round::kName, memory, stream, [&] {
      round = run_round(given, keys.upload(memory, stream), status, nullptr, options, stream);
    });
  }
  return round;
}

/// The transactions that round 0 found paid, on the host, and what has been found in them.
class PaidTransactions {
 public:
  PaidTransactions(const Transactions& given, const Round& first, bool has_labels,
                   StreamView stream)
      : tweak_size_(given.tweaks.shape[-1]),
        tweaks_(gather<std::uint8_t>(
            given.tweaks, tweak_size_,
            given.tweaks.shape.rank() == 2 ? first.rows : Indices(first.rows.size()), stream)),
        secrets_(std::ssize(first.rows) * kSecretSize) {
    Indices bounds;
    for (const std::int64_t row : first.rows) bounds.insert(bounds.end(), {row, row + 1});
    bounds = gather<std::int64_t>(given.offsets, 1, bounds, stream);
    for (std::int64_t i = 0; i < std::ssize(first.rows); ++i) {
      Open& open = open_.emplace_back(Open{i, Indices(bounds[2 * i + 1] - bounds[2 * i])});
      std::iota(open.outputs.begin(), open.outputs.end(), std::ssize(output_indices_));
      for (std::int64_t index = bounds[2 * i]; index < bounds[2 * i + 1]; ++index) {
        output_indices_.push_back(index);
      }
      take(open, first.matches[i], 0);
    }
    outputs_ = gather<std::uint8_t>(given.outputs, output_size_, output_indices_, stream);
    if (has_labels) decompress_outputs();
  }

  [[nodiscard]] std::int64_t open_count() const { return std::ssize(open_); }

  /// Every transaction is in round 1, so that is when their secrets are kept.
  void run(std::uint32_t k, ScanKeys& keys, const Options& options, StreamView stream) {
    Indices transactions;
    Indices left;
    Indices offsets{0};
    for (const Open& open : open_) {
      transactions.push_back(open.transaction);
      left.insert(left.end(), open.outputs.begin(), open.outputs.end());
      offsets.push_back(std::ssize(left));
    }
    const auto tweaks =
        gather<std::uint8_t>(rows_view(tweaks_, tweak_size_), tweak_size_, transactions, {});
    const auto outputs =
        gather<std::uint8_t>(rows_view(outputs_, output_size_), output_size_, left, {});
    ByteVector status(open_.size());
    const Round round = run_round({rows_view(tweaks, tweak_size_),
                                   rows_view(outputs, output_size_),
                                   {offsets.data(), DType::int64, {std::ssize(offsets)}}},
                                  keys.for_round(k), {status.data(), DType::uint8, {open_count()}},
                                  k == 1 ? secrets_.data() : nullptr, options, stream);
    std::vector<Open> still_open;
    for (std::size_t i = 0; i < round.rows.size(); ++i) {
      Open& open = open_[round.rows[i]];
      take(open, round.matches[i], k);
      if (!open.outputs.empty()) still_open.push_back(std::move(open));
    }
    open_ = std::move(still_open);
  }

  Payments payments(ScanKeys& keys, std::span<const std::uint32_t> labels) {
    std::ranges::sort(found_, {}, &Found::output);
    Payments result;
    result.tweaks.resize(found_.size());  // Growing would leave copies in freed memory.
    for (auto tweak = result.tweaks.begin(); const Found& found : found_) {
      result.outputs.push_back(found.output);
      result.labels.push_back(found.label == 0 ? kNoLabel : labels[found.label - 1]);
      keys.write_spending_tweak(secrets_.data() + found.transaction * kSecretSize, found.k,
                                found.label, tweak++->data());
    }
    return result;
  }

 private:
  /// A transaction that may hold another payment.
  struct Open {
    std::int64_t transaction;  ///< Among the paid ones.
    Indices outputs;           ///< Those not yet matched, as rows of `outputs_`.
  };

  struct Found {
    std::int64_t output;  ///< As the caller numbers them.
    std::int64_t transaction;
    std::uint32_t k;
    Word label;
  };

  void take(Open& open, Match match, std::uint32_t k) {
    const auto output = open.outputs.begin() + place_of(match);
    found_.push_back({output_indices_[*output], open.transaction, k, label_of(match)});
    open.outputs.erase(output);
  }

  /// Once, and not in each of up to 2,323 rounds. One that is not on the curve becomes zeros.
  void decompress_outputs() {
    constexpr std::int64_t kSize = point_size(Format::uncompressed);
    ByteVector full(output_indices_.size() * kSize);
    ByteVector status(output_indices_.size());
    call(kConvert,
         {rows_view(outputs_, output_size_), rows_view(full, kSize),
          ConstTensorView(status.data(), DType::uint8, {std::ssize(status)})},
         {.format = Format::uncompressed, .verify = Verify::none});
    outputs_ = std::move(full);
    output_size_ = kSize;
  }

  std::int64_t tweak_size_;
  std::int64_t output_size_ = point_size(Format::xonly);
  ByteVector tweaks_;
  ByteVector outputs_;
  Indices output_indices_;
  SecretBytes secrets_;
  std::vector<Open> open_;
  std::vector<Found> found_;
};

Payments scan(const Transactions& given, ScanKeys& keys, std::span<const std::uint32_t> labels,
              const TensorView& status, const Options& options, StreamView stream) {
  const Round first = run_first_round(given, keys, status, options, stream);
  if (first.rows.empty()) return {};
  PaidTransactions paid(given, first, !labels.empty(), stream);

  // A sample of every round would cost more than the rounds.
  const Options on_cpu{.constant_time = options.constant_time,
                       .verify = options.verify == Verify::all ? Verify::all : Verify::none};
  Options as_before = options;
  as_before.devices = choose_workers(scan_round::kName, given.tweaks.device, options);
  as_before.verify = on_cpu.verify;
  as_before.stats = nullptr;
  for (std::uint32_t k = 1; k < kMostPaymentsPerTransaction && paid.open_count() > 0; ++k) {
    const bool many = paid.open_count() >= kRowsToRepayGpu * core::cpu_threads();
    paid.run(k, keys, many ? as_before : on_cpu, many ? stream : StreamView{});
  }
  return paid.payments(keys, labels);
}

}  // namespace

Payments scan_silent_payments(const ConstTensorView& tweaks, const ConstTensorView& outputs,
                              const ConstTensorView& offsets, const ConstTensorView& scan_key,
                              const ConstTensorView& spend_key,
                              std::span<const std::uint32_t> labels, const TensorView& status,
                              const Options& options, StreamView stream) {
  constexpr std::string_view kOperation = scan_round::kName;
  refuse_xonly(kOperation, "tweaks", tweaks);
  refuse_xonly(kOperation, "spend_key", spend_key);
  core::check_view(kOperation, "status", status);
  if (outputs.shape.rank() != 2 || outputs.shape[1] != point_size(Format::xonly)) {
    core::fail(kOperation, "outputs has shape {}, but must have [values, 32]",
               to_string(outputs.shape));
  }
  if (tweaks.device.is_cuda() && core::gpu::is_capturing(kOperation, tweaks.device, stream)) {
    core::fail(kOperation, "it waits for its result, so a graph cannot capture it");
  }
  return core::with_wiped_stack([&] {
    ScanKeys keys(scan_key, spend_key, labels, stream);
    return scan({tweaks, outputs, offsets}, keys, labels, status, options, stream);
  });
}

}  // namespace griffin::ec
