#include "testing/ec/cases.h"

#include <cstring>
#include <numeric>

namespace griffin::secp {
namespace {

using Inputs = Case::Inputs;

template <class... Columns>
Inputs inputs_of(Columns&... columns) {
  Inputs inputs;
  (inputs.push_back(std::move(columns)), ...);
  return inputs;
}

}  // namespace

Column::Column(Bytes values, std::int64_t width, bool shared)
    : bytes(std::move(values)),
      shape(shared ? Dims{width} : Dims{std::ssize(bytes) / width, width}) {}

Column::Column(const std::vector<std::int64_t>& integers, DType type)
    : bytes(integers.size() * element_size(type)), shape{std::ssize(integers)}, dtype(type) {
  for (std::size_t i = 0; i < integers.size(); ++i) {
    std::memcpy(&bytes[i * element_size(type)], &integers[i], element_size(type));
  }
}

View Column::operator[](std::int64_t row) const {
  return View(bytes).subspan(shape.rank() == 1 ? 0 : row * shape[-1], shape[-1]);
}

std::int64_t Column::integer(std::int64_t row) const {
  if (dtype == DType::int32) return reinterpret_cast<const std::int32_t*>(bytes.data())[row];
  return reinterpret_cast<const std::int64_t*>(bytes.data())[row];
}

std::vector<View> Column::group(const Column& offsets, std::int64_t row) const {
  std::vector<View> values;
  for (std::int64_t i = offsets.integer(row); i < offsets.integer(row + 1); ++i)
    values.push_back((*this)[i]);
  return values;
}

Bytes Case::expected(std::int64_t row) const {
  Row result = reference(inputs, row);
  result.bytes.resize(std::accumulate(widths.begin(), widths.end(), std::int64_t{0}) - 1);
  result.bytes.push_back(static_cast<std::uint8_t>(result.status));
  return result.bytes;
}

Case sum_points_case(Column points, Column offsets, ec::Format format) {
  return {"sum_points",
          offsets.shape[0] - 1,
          inputs_of(points, offsets),
          {point_size(format), 1},
          [=](Operands o) {
            o.options.format = format;
            ec::sum_points(o.in[0], o.in[1], o.out[0], o.out[1], o.options, o.workspace, o.stream);
          },
          [=](const Inputs& in, std::int64_t row) {
            return sum_points(in[0].group(in[1], row), format);
          }};
}

Case convert_case(Column points, ec::Format format) {
  return {"convert",
          points.shape[0],
          inputs_of(points),
          {point_size(format), 1},
          [=](const Operands& o) {
            ec::convert(o.in[0], format, o.out[0], o.out[1], o.options, o.workspace, o.stream);
          },
          [=](const Inputs& in, std::int64_t row) { return convert(in[0][row], format); }};
}

Case derive_case(Column key, Column chain_code, Column indices, ec::Format format,
                 bool chain_codes) {
  std::vector<std::int64_t> widths{point_size(format), 1};
  if (chain_codes) widths.insert(widths.begin() + 1, 32);
  return {"derive_children",
          indices.shape[0],
          inputs_of(key, chain_code, indices),
          widths,
          [=](Operands o) {
            o.options.format = format;
            ec::derive_children(o.in[0], o.in[1], o.in[2], o.out[0],
                                chain_codes ? std::optional(o.out[1]) : std::nullopt, o.out.back(),
                                o.options, o.workspace, o.stream);
          },
          [=](const Inputs& in, std::int64_t row) {
            return derive_child(in[0][row], in[1][row], in[2].integer(row), format);
          }};
}

Case taproot_case(Column keys, std::optional<Column> roots, bool parities) {
  const std::int64_t rows = (keys.shape.rank() == 2 ? keys : roots.value()).shape[0];
  std::vector<std::int64_t> widths{32, 1};
  if (parities) widths.push_back(1);
  return {"taproot_output_keys",
          rows,
          roots ? inputs_of(keys, *roots) : inputs_of(keys),
          widths,
          [=](const Operands& o) {
            ec::taproot_output_keys(o.in[0],
                                    o.in.size() > 1 ? std::optional(o.in[1]) : std::nullopt,
                                    o.out[0], parities ? std::optional(o.out[1]) : std::nullopt,
                                    o.out.back(), o.options, o.workspace, o.stream);
          },
          [](const Inputs& in, std::int64_t row) {
            return taproot_output_key(in[0][row], in.size() > 1 ? in[1][row] : View{});
          }};
}

Case schnorr_case(Column keys, Column messages, Column signatures, std::optional<Column> offsets) {
  return {"verify_schnorr",
          signatures.shape[0],
          offsets ? inputs_of(keys, messages, signatures, *offsets)
                  : inputs_of(keys, messages, signatures),
          {1},
          [](const Operands& o) {
            if (o.in.size() == 3) {
              return ec::verify_schnorr(o.in[0], o.in[1], o.in[2], o.out[0], o.options, o.workspace,
                                        o.stream);
            }
            ec::verify_schnorr(o.in[0], o.in[1], o.in[3], o.in[2], o.out[0], o.options, o.workspace,
                               o.stream);
          },
          [](const Inputs& in, std::int64_t row) {
            View message = in[1][row];
            if (in.size() > 3)
              message = message.first(in[3].integer(row + 1)).subspan(in[3].integer(row));
            return verify_schnorr(in[0][row], message, in[2][row]);
          }};
}

Case ecdsa_case(Column keys, Column digests, Column signatures, bool allow_high_s) {
  return {"verify_ecdsa",
          signatures.shape[0],
          inputs_of(keys, digests, signatures),
          {1},
          [=](Operands o) {
            o.options.allow_high_s = allow_high_s;
            ec::verify_ecdsa(o.in[0], o.in[1], o.in[2], o.out[0], o.options, o.workspace, o.stream);
          },
          [=](const Inputs& in, std::int64_t row) {
            return verify_ecdsa(in[0][row], in[1][row], in[2][row], allow_high_s);
          }};
}

Case recover_case(Column digests, Column signatures, ec::Format format) {
  return {
      "recover",
      signatures.shape[0],
      inputs_of(digests, signatures),
      {point_size(format), 1},
      [=](Operands o) {
        o.options.format = format;
        ec::recover(o.in[0], o.in[1], o.out[0], o.out[1], o.options, o.workspace, o.stream);
      },
      [=](const Inputs& in, std::int64_t row) { return recover(in[0][row], in[1][row], format); }};
}

Case tweaks_case(Column keys, Column offsets, Column outpoints) {
  return {"silent_payment_tweaks",
          offsets.shape[0] - 1,
          inputs_of(keys, offsets, outpoints),
          {33, 1},
          [](const Operands& o) {
            ec::silent_payment_tweaks(o.in[0], o.in[1], o.in[2], o.out[0], o.out[1], o.options,
                                      o.workspace, o.stream);
          },
          [](const Inputs& in, std::int64_t row) {
            return silent_payment_tweak(in[0].group(in[1], row), in[2][row]);
          }};
}

std::vector<Payment> listed(const ec::Payments& payments) {
  std::vector<Payment> list;
  for (std::size_t i = 0; i < payments.outputs.size(); ++i) {
    list.push_back({payments.outputs[i], payments.labels.at(i), joined({payments.tweaks.at(i)})});
  }
  return list;
}

}  // namespace griffin::secp
