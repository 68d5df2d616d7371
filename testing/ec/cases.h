/// A call of a whole job, with its inputs and what each row must give.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "testing/ec/secp.h"

namespace griffin::secp {

/// An operand on the host.
struct Column {
  /// Rows of that width, or with `shared` one value that has no row dimension.
  Column(Bytes values, std::int64_t width, bool shared = false);
  explicit Column(const std::vector<std::int64_t>& integers, DType type = DType::int64);

  /// A row, or the value that all share.
  View operator[](std::int64_t row) const;
  [[nodiscard]] std::int64_t integer(std::int64_t row) const;
  [[nodiscard]] std::vector<View> group(const Column& offsets, std::int64_t row) const;

  Bytes bytes;
  Dims shape;
  DType dtype = DType::uint8;
};

/// A case's operands, wherever they have been put.
struct Operands {
  std::vector<ConstTensorView> in{};
  std::vector<TensorView> out{};  ///< The status comes last.
  ec::Options options{};
  Workspace workspace{};
  StreamView stream{};
};

struct Case {
  using Inputs = std::vector<Column>;

  std::string name;
  std::int64_t rows;
  Inputs inputs;
  std::vector<std::int64_t> widths;  ///< Of the outputs, the status among them.
  std::function<void(Operands)> run;
  std::function<Row(const Inputs&, std::int64_t)> reference;

  [[nodiscard]] Dims output_shape(std::size_t output) const {
    return widths[output] == 1 ? Dims{rows} : Dims{rows, widths[output]};
  }

  /// By libsecp256k1: the row's outputs one after another, with zeros if it fails, and its status.
  [[nodiscard]] Bytes expected(std::int64_t row) const;
};

Case sum_points_case(Column points, Column offsets, ec::Format format);
Case convert_case(Column points, ec::Format format);
Case derive_case(Column key, Column chain_code, Column indices, ec::Format format,
                 bool chain_codes);
Case taproot_case(Column keys, std::optional<Column> roots, bool parities);
/// With offsets, `messages` is one shared run of bytes.
Case schnorr_case(Column keys, Column messages, Column signatures,
                  std::optional<Column> offsets = {});
Case ecdsa_case(Column keys, Column digests, Column signatures, bool allow_high_s = false);
Case recover_case(Column digests, Column signatures, ec::Format format);
Case tweaks_case(Column keys, Column offsets, Column outpoints);

/// A scan's payments, as `Wallet::scan` gives them.
std::vector<Payment> listed(const ec::Payments& payments);

}  // namespace griffin::secp
