#include "batch.h"

#include <algorithm>

#include "bindings.h"

namespace griffin::python {
namespace {

/// The array that leads a call: the first there is, or else one of NumPy's. Offsets and keys are
/// often NumPy's beside another framework's rows, so they never lead.
std::pair<const char*, nb::object> lead_of(std::initializer_list<Batch::Input> inputs,
                                           const std::optional<Array>& out) {
  for (const Batch::Input& input : inputs) {
    if (input.role < Batch::Role::offsets && input.object.is_valid() &&
        !Rows::is_plain(input.object)) {
      return {input.spec.name, nb::borrow(input.object)};
    }
  }
  if (out) return {"out", *out};
  return {"out", nb::module_::import_("numpy").attr("empty")(0, "uint8")};
}

ec::Options options_of(const char* operation, const Settings& settings) {
  const auto& [format, devices, table, constant_time, verify, tolerant, out] = settings;
  using enum ec::Format;
  using enum ec::Verify;
  ec::Options options{
      .format = choose<ec::Format>(
          operation, "format", format,
          {{"compressed", compressed}, {"uncompressed", uncompressed}, {"xonly", xonly}}),
      .constant_time = constant_time,
      .table = table.value_or(nullptr),
      .verify = choose<ec::Verify>(operation, "verify", verify,
                                   {{"none", none}, {"sample", sample}, {"all", all}})};
  if (devices) {
    const WithoutGil released;  // CUDA may have to start.
    options.devices = parse_devices(*devices);
  }
  return options;
}

}  // namespace

Batch::Batch(const char* operation, std::initializer_list<Input> inputs, const Settings& settings)
    : Batch(operation, inputs, settings, lead_of(inputs, std::get<6>(settings))) {}

Batch::Batch(const char* operation, std::initializer_list<Input> inputs, const Settings& settings,
             const std::pair<const char*, nb::object>& lead)
    : options(options_of(operation, settings)),
      lead_(lead.second),
      call_(operation, lead.first, lead_),
      out_(std::get<6>(settings)) {
  // Only the host can mark a row afterwards.
  const bool tolerant = std::get<5>(settings) && call_.lead().device.is_cpu();
  std::optional<std::int64_t> rows;
  for (const Input& input : inputs) {
    if (!input.object.is_valid()) break;
    const std::optional<std::int64_t> implied =
        add(operation, input, tolerant && input.role < Role::offsets);
    if (!rows || input.role == Role::offsets) rows = implied;
  }
  rows_ = rows.value_or(1);
}

std::optional<std::int64_t> Batch::add(const char* operation, const Input& input, bool tolerant) {
  Operand& operand = operands_.emplace_back(operation, input, call_, tolerant);
  ConstTensorView& view = operand.view;
  const bool is_integer = input.spec.kind == Rows::Kind::integers;
  // A scalar stays where it is, since nobody would wipe its copy.
  if (input.role != Role::key && input.spec.kind != Rows::Kind::scalars &&
      (is_integer || Rows::is_plain(input.object))) {
    view = beside_lead(view);
  }
  if (const std::vector<std::int64_t>& offsets = operand.rows.offsets(); !offsets.empty()) {
    message_offsets_ = beside_lead({offsets.data(), DType::int64, {std::ssize(offsets)}});
    return std::ssize(offsets) - 1;
  }

  const int rank_of_rows = is_integer ? 1 : 2;
  const bool may_share = input.role == Role::broadcast || input.role == Role::key;
  if (may_share && view.shape.rank() == rank_of_rows && view.shape[0] == 1) {
    view = {view.data, view.dtype, Dims(std::span(view.shape).subspan(1)),
            Dims(std::span(view.strides).subspan(1)), view.device};
  }
  operand.is_shared = may_share && view.shape.rank() < rank_of_rows;
  if (view.shape.rank() != rank_of_rows || input.role == Role::groups || input.role == Role::key)
    return std::nullopt;
  return input.role == Role::offsets ? std::max<std::int64_t>(view.shape[0] - 1, 0) : view.shape[0];
}

ConstTensorView Batch::beside_lead(const ConstTensorView& view) {
  if (view.device.is_cuda() || call_.lead().device.is_cpu()) return view;
  const TensorView there = uploads_.emplace_back(call_.result(view.dtype, view.shape)).view;
  call_.run([&](StreamView stream) { copy(view, there, stream); });
  return there;
}

TensorView Batch::result(std::int64_t width) {
  if (out_ && results_.empty()) {
    return results_.emplace_back(Call::Result{nb::borrow<Lead>(*out_), call_.output("out", *out_)})
        .view;
  }
  return results_
      .emplace_back(call_.result(DType::uint8, width == 1 ? Dims{rows_} : Dims{rows_, width}))
      .view;
}

void Batch::fail_row(std::int64_t row, ec::Status cause, const TensorView& status) {
  static_cast<ec::Status*>(status.data)[row] = cause;
  ++stats_.invalid_rows;
  for (const Call::Result& result : results_) {
    const std::int64_t width = result.view.numel() / rows_;
    std::fill_n(static_cast<std::uint8_t*>(result.view.data) + row * width, width, 0);
  }
}

Outcome Batch::finish(const Call::Result& status) {
  // Backwards, so that a row reports its first operand's fault.
  for (auto operand = operands_.rbegin(); operand != operands_.rend(); ++operand) {
    for (const auto [index, cause] : operand->rows.faults()) {
      if (operand->is_shared) {
        for (std::int64_t row = 0; row < rows_; ++row) fail_row(row, cause, status.view);
      } else if (operand->role == Role::groups) {
        const auto* const ends = static_cast<const std::int64_t*>(operand[-1].view.data) + 1;
        fail_row(std::upper_bound(ends, ends + rows_, index) - ends, cause, status.view);
      } else {
        fail_row(index, cause, status.view);
      }
    }
  }
  nb::list arrays;
  for (const Call::Result& result : results_) arrays.append(result.array);
  return nb::make_tuple(arrays, status.array,
                        status.view.device.is_cpu() && stats_.invalid_rows == 0);
}

}  // namespace griffin::python
