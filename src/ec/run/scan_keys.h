/// What a silent-payment scan derives from its wallet, once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ec/ops/scan_round.h"
#include "griffin/buffer.h"

namespace griffin::ec {

/// Host memory that is wiped at its end.
class SecretBytes {
 public:
  explicit SecretBytes(std::int64_t size) : memory_(size) {}
  SecretBytes(const SecretBytes&) = delete;
  SecretBytes& operator=(const SecretBytes&) = delete;
  ~SecretBytes();

  [[nodiscard]] std::uint8_t* data() { return static_cast<std::uint8_t*>(memory_.data()); }
  [[nodiscard]] std::int64_t size() const { return memory_.size(); }

 private:
  Buffer memory_;
};

/// The operands of `kScanRound` that every transaction shares, packed so that one copy takes them
/// to a GPU. Call its members with a stack that is wiped afterwards.
class ScanKeys {
 public:
  struct Views {
    ConstTensorView scan_key, spend_key, k;
    std::optional<ConstTensorView> labels;
  };

  /// Throws if either key is invalid.
  ScanKeys(const ConstTensorView& scan_key, const ConstTensorView& spend_key,
           std::span<const std::uint32_t> labels, StreamView stream);

  /// On the host, for that round.
  [[nodiscard]] Views for_round(std::uint32_t k);

  /// For round 0, in `memory`, which has `size()` bytes on a GPU. The caller wipes it.
  [[nodiscard]] Views upload(const Workspace& memory, StreamView stream);
  [[nodiscard]] std::int64_t size() const { return packed_.size(); }

  /// Writes t_k, plus the tweak of the label with that number, counted from 1, if it is not 0.
  void write_spending_tweak(const std::uint8_t* shared_secret, std::uint32_t k, Word label,
                            std::uint8_t* out);

 private:
  /// The labels' points follow it.
  struct alignas(LabelPoint) Head {
    std::array<std::uint8_t, kScalarSize> scan_key;
    std::array<std::uint8_t, point_size(Format::uncompressed)> spend_key;
    std::array<std::uint8_t, scan_round::kCounterSize> k;
  };

  [[nodiscard]] Head& head() { return *reinterpret_cast<Head*>(packed_.data()); }
  [[nodiscard]] Views views_at(const void* packed, Device device) const;
  void derive_labels(std::span<const std::uint32_t> labels);

  std::int64_t label_count_;
  SecretBytes packed_;
  SecretBytes label_tweaks_;
};

}  // namespace griffin::ec
