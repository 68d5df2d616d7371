#include "griffin/ec.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "batch.h"
#include "bindings.h"
#include "numpy.h"

namespace griffin::python {
namespace {

using RowKind = Rows::Kind;
using Role = Batch::Role;

Batch::Input offsets_input(nb::handle offsets) {
  return {{"offsets", RowKind::integers}, offsets, Role::offsets};
}

Outcome public_keys(nb::handle scalars, const Settings& settings) {
  Batch batch("public_keys", {{{"scalars", RowKind::scalars}, scalars, Role::rows}}, settings);
  const TensorView out = batch.points();
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::public_keys(batch[0], out, status, batch.options, {}, stream);
  });
}

void bind_with_points(nb::module_& module, const char* operation,
                      decltype(&ec::multiply) function) {
  module.def(operation, [=](nb::handle points, nb::handle scalars, const Settings& settings) {
    Batch batch(operation,
                {{{"points", RowKind::points}, points}, {{"scalars", RowKind::scalars}, scalars}},
                settings);
    const TensorView out = batch.points();
    return batch.run([&](const TensorView& status, StreamView stream) {
      function(batch[0], batch[1], out, status, batch.options, {}, stream);
    });
  });
}

Outcome sum_points(nb::handle points, nb::handle offsets, const Settings& settings) {
  Batch batch("sum_points",
              {{{"points", RowKind::points}, points, Role::groups}, offsets_input(offsets)},
              settings);
  const TensorView out = batch.points();
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::sum_points(batch[0], batch[1], out, status, batch.options, {}, stream);
  });
}

Outcome convert(nb::handle points, const Settings& settings) {
  Batch batch("convert", {{{"points", RowKind::points}, points}}, settings);
  const TensorView out = batch.points();
  ConstTensorView rows = batch[0];
  if (rows.shape.rank() == 1)
    rows = {rows.data, rows.dtype, {1, rows.shape[0]}, {0, rows.strides[0]}, rows.device};
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::convert(rows, batch.options.format, out, status, batch.options, {}, stream);
  });
}

Outcome verify_schnorr(nb::handle keys, nb::handle messages, nb::handle signatures,
                       const Settings& settings) {
  Batch batch("verify_schnorr",
              {{{"keys", RowKind::points}, keys},
               {{"messages", RowKind::messages}, messages},
               {{"signatures", RowKind::bytes, ec::kSignatureSize}, signatures}},
              settings);
  return batch.run([&](const TensorView& status, StreamView stream) {
    if (const auto& offsets = batch.message_offsets()) {
      return ec::verify_schnorr(batch[0], batch[1], *offsets, batch[2], status, batch.options, {},
                                stream);
    }
    ec::verify_schnorr(batch[0], batch[1], batch[2], status, batch.options, {}, stream);
  });
}

Outcome verify_ecdsa(nb::handle keys, nb::handle digests, nb::handle signatures, bool allow_high_s,
                     const Settings& settings) {
  Batch batch("verify_ecdsa",
              {{{"keys", RowKind::ecdsa_keys}, keys},
               {{"digests", RowKind::bytes, ec::kHashSize}, digests},
               {{"signatures", RowKind::bytes, ec::kSignatureSize}, signatures}},
              settings);
  batch.options.allow_high_s = allow_high_s;
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::verify_ecdsa(batch[0], batch[1], batch[2], status, batch.options, {}, stream);
  });
}

Outcome recover(nb::handle digests, nb::handle signatures, const Settings& settings) {
  Batch batch("recover",
              {{{"digests", RowKind::bytes, ec::kHashSize}, digests},
               {{"signatures", RowKind::bytes, ec::kRecoverableSignatureSize}, signatures}},
              settings);
  const TensorView out = batch.points();
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::recover(batch[0], batch[1], out, status, batch.options, {}, stream);
  });
}

Outcome derive_children(nb::handle key, nb::handle chain_code, nb::handle indices,
                        bool with_chain_codes, const Settings& settings) {
  Batch batch("derive_children",
              {{{"key", RowKind::full_points}, key},
               {{"chain_code", RowKind::bytes, ec::kHashSize}, chain_code},
               {{"indices", RowKind::integers}, indices}},
              settings);
  const TensorView out = batch.points();
  std::optional<TensorView> chain_codes;
  if (with_chain_codes) chain_codes = batch.result(ec::kHashSize);
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::derive_children(batch[0], batch[1], batch[2], out, chain_codes, status, batch.options, {},
                        stream);
  });
}

Outcome taproot_output_keys(nb::handle keys, const std::optional<nb::handle>& roots,
                            bool with_parities, const Settings& settings) {
  Batch batch("taproot_output_keys",
              {{{"keys", RowKind::points}, keys},
               {{"merkle_roots", RowKind::bytes, ec::kHashSize}, roots.value_or(nb::handle())}},
              settings);
  const TensorView out = batch.points();
  std::optional<TensorView> parities;
  if (with_parities) parities = batch.result(1);
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::taproot_output_keys(batch[0], roots ? std::optional(batch[1]) : std::nullopt, out, parities,
                            status, batch.options, {}, stream);
  });
}

Outcome silent_payment_tweaks(nb::handle keys, nb::handle offsets, nb::handle outpoints,
                              const Settings& settings) {
  Batch batch("silent_payment_tweaks",
              {{{"input_keys", RowKind::points}, keys, Role::groups},
               offsets_input(offsets),
               {{"outpoints", RowKind::bytes, ec::kOutpointSize}, outpoints}},
              settings);
  const TensorView out = batch.points();
  return batch.run([&](const TensorView& status, StreamView stream) {
    ec::silent_payment_tweaks(batch[0], batch[1], batch[2], out, status, batch.options, {}, stream);
  });
}

/// Moves values that may be secret into a new NumPy array.
template <class T>
nb::object moved_to_numpy(std::vector<T>& values, DType dtype, const nb::tuple& shape) {
  nb::object array = numpy_empty(shape, dtype);
  const std::int64_t bytes = std::ssize(values) * sizeof(T);
  copy_secret(static_cast<std::uint8_t*>(numpy_view(array, true).value().data),
              reinterpret_cast<const std::uint8_t*>(values.data()), bytes);
  if (bytes > 0) explicit_bzero(values.data(), bytes);
  return array;
}

Outcome scan_silent_payments(nb::handle tweaks, nb::handle outputs, nb::handle offsets,
                             nb::handle scan_key, nb::handle spend_key,
                             const std::vector<std::uint32_t>& labels, const Settings& settings) {
  Batch batch("scan_silent_payments",
              {{{"tweaks", RowKind::full_points}, tweaks},
               {{"outputs", RowKind::bytes, point_size(ec::Format::xonly)}, outputs, Role::groups},
               offsets_input(offsets),
               {{"scan_key", RowKind::scalars}, scan_key, Role::key},
               {{"spend_key", RowKind::full_points}, spend_key, Role::key}},
              settings);
  ec::Payments payments;
  Outcome outcome = batch.run([&](const TensorView& status, StreamView stream) {
    payments = ec::scan_silent_payments(batch[0], batch[1], batch[2], batch[3], batch[4], labels,
                                        status, batch.options, stream);
  });
  const std::size_t count = payments.outputs.size();
  auto results = nb::cast<nb::list>(outcome[0]);
  results.append(moved_to_numpy(payments.outputs, DType::int64, nb::make_tuple(count)));
  results.append(moved_to_numpy(payments.labels, DType::int64, nb::make_tuple(count)));
  results.append(
      moved_to_numpy(payments.tweaks, DType::uint8, nb::make_tuple(count, ec::kScalarSize)));
  return outcome;
}

void plan_table(ec::KeyTable* self, std::int64_t expected_rows, std::string_view devices,
                int window, std::int64_t max_memory) {
  std::optional<ec::KeyTable> table;
  run_interruptibly([&](const WithoutGil& /*released*/) {
    table = ec::KeyTable(parse_devices(devices), expected_rows,
                         {.window = window, .max_memory = max_memory});
  });
  new (self) ec::KeyTable(std::move(table).value());
}

void build_table(const ec::KeyTable& table) {
  run_interruptibly([&](const WithoutGil& /*released*/) { table.build(); });
}

std::string device_list(const ec::KeyTable& table) {
  std::string names;
  for (const Device device : table.devices())
    names += (names.empty() ? "" : ",") + to_string(device);
  return names;
}

}  // namespace

void bind_ec(nb::module_& module) {
  nb::class_<ec::KeyTable>(module, "KeyTable")
      .def("__init__", plan_table)
      .def("build", build_table)
      .def_prop_ro("device", device_list)
      .def_prop_ro("window", &ec::KeyTable::window)
      .def_prop_ro("nbytes", &ec::KeyTable::size);
  module.def("public_keys", public_keys);
  bind_with_points(module, "multiply", ec::multiply);
  bind_with_points(module, "tweak_add", ec::tweak_add);
  module.def("sum_points", sum_points);
  module.def("convert", convert);
  module.def("verify_schnorr", verify_schnorr);
  module.def("verify_ecdsa", verify_ecdsa);
  module.def("recover", recover);
  module.def("derive_children", derive_children);
  module.def("taproot_output_keys", taproot_output_keys);
  module.def("silent_payment_tweaks", silent_payment_tweaks);
  module.def("scan_silent_payments", scan_silent_payments);
  module.def("describe_status", [](std::uint8_t status) { return to_string(ec::Status{status}); });
}

}  // namespace griffin::python
