#include "ec/run/scan_keys.h"

#include "core/arguments.h"
#include "core/cpu.h"
#include "core/fail.h"
#include "core/gpu.h"
#include "core/secret.h"
#include "ec/math/mod_n.h"
#include "ec/math/sha2.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "ec/run/call.h"

namespace griffin::ec {
namespace {

constexpr std::string_view kScan = scan_round::kName;
constexpr std::int64_t kFullPoint = point_size(Format::uncompressed);
constexpr std::int64_t kLabelSize = sizeof(LabelPoint);

/// BIP 32's ser32.
std::array<std::uint8_t, scan_round::kCounterSize> serialized(std::uint32_t number) {
  const auto byte = [number](int shift) { return static_cast<std::uint8_t>(number >> shift); };
  return {byte(24), byte(16), byte(8), byte(0)};
}

void fetch_key(std::string_view name, const ConstTensorView& key, std::int64_t size,
               std::uint8_t* destination, StreamView stream) {
  core::check_view(kScan, name, key);
  core::check_dtype(kScan, name, key, DType::uint8);
  core::check_shape(kScan, name, key, {size});
  core::check_contiguous(kScan, name, key);
  copy(key, {destination, DType::uint8, {size}}, stream);
  if (key.device.is_cuda()) synchronize(key.device, stream);
}

}  // namespace

SecretBytes::~SecretBytes() { core::wipe(data(), size()); }

ScanKeys::ScanKeys(const ConstTensorView& scan_key, const ConstTensorView& spend_key,
                   std::span<const std::uint32_t> labels, StreamView stream)
    : label_count_(std::ssize(labels)),
      packed_(std::int64_t{sizeof(Head)} + label_count_ * kLabelSize),
      label_tweaks_(label_count_ * kScalarSize) {
  std::fill_n(packed_.data(), packed_.size(), 0);
  fetch_key("scan_key", scan_key, kScalarSize, head().scan_key.data(), stream);
  if (!core::declassified(is_valid_key(load_big_endian(head().scan_key.data())))) {
    core::fail(kScan, "scan_key is not a private key: it is zero, or the group order or more");
  }

  const Format format =
      spend_key.shape == Dims{kFullPoint} ? Format::uncompressed : Format::compressed;
  std::uint8_t* const spend = head().spend_key.data();
  fetch_key("spend_key", spend_key, point_size(format), spend, stream);
  secp256k1_pubkey point;
  if (!reference::parse(spend, format, point)) core::fail(kScan, "spend_key is not a public key");
  reference::write(Status::ok, point, Format::uncompressed, spend);
  if (!labels.empty()) derive_labels(labels);
}

void ScanKeys::derive_labels(std::span<const std::uint32_t> labels) {
  static const TaggedHash hash("BIP0352/Label");
  for (std::int64_t i = 0; i < label_count_; ++i) {
    const auto number = serialized(labels[i]);
    store_big_endian(
        label_tweaks_.data() + i * kScalarSize,
        hash({head().scan_key.data(), kScalarSize}, {number.data(), std::ssize(number)}));
  }
  SecretBytes points(label_count_ * kFullPoint);
  Buffer status(label_count_);  // A hash out of range gives zeros, which match nothing.
  call(kPublicKeys,
       {ConstTensorView(label_tweaks_.data(), DType::uint8, {label_count_, kScalarSize}),
        ConstTensorView(points.data(), DType::uint8, {label_count_, kFullPoint}),
        status.view(DType::uint8, {label_count_})},
       {.format = Format::uncompressed, .verify = Verify::none});
  auto* const list = reinterpret_cast<LabelPoint*>(packed_.data() + sizeof(Head));
  for (std::int64_t i = 0; i < label_count_; ++i) {
    const std::uint8_t* const point = points.data() + i * kFullPoint;
    list[i].x = load_big_endian(point + 1);
    list[i].y_parity = point[kFullPoint - 1] & 1;
  }
}

ScanKeys::Views ScanKeys::views_at(const void* packed, Device device) const {
  const auto view = [&](std::size_t offset, const Dims& shape) {
    return ConstTensorView(static_cast<const std::byte*>(packed) + offset, DType::uint8, shape,
                           device);
  };
  Views views{view(offsetof(Head, scan_key), {kScalarSize}),
              view(offsetof(Head, spend_key), {kFullPoint}),
              view(offsetof(Head, k), {scan_round::kCounterSize}), std::nullopt};
  if (label_count_ > 0) views.labels = view(sizeof(Head), {label_count_, kLabelSize});
  return views;
}

ScanKeys::Views ScanKeys::for_round(std::uint32_t k) {
  head().k = serialized(k);
  return views_at(packed_.data(), Device::cpu());
}

ScanKeys::Views ScanKeys::upload(const Workspace& memory, StreamView stream) {
  head().k = serialized(0);
  core::gpu::copy(kScan, memory.device, packed_.data(), memory.data, size(), stream);
  return views_at(memory.data, memory.device);
}

void ScanKeys::write_spending_tweak(const std::uint8_t* shared_secret, std::uint32_t k, Word label,
                                    std::uint8_t* out) {
  static const TaggedHash hash(scan_round::kSharedSecretTag);
  const auto number = serialized(k);
  Uint256 tweak =
      hash({shared_secret, scan_round::kSecretSize}, {number.data(), std::ssize(number)});
  if (label != 0) {
    tweak = mod_n::add(tweak, load_big_endian(label_tweaks_.data() + (label - 1) * kScalarSize));
  }
  store_big_endian(out, tweak);
}

}  // namespace griffin::ec
