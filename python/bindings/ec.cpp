#include "griffin/ec.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "call.h"
#include "rows.h"

namespace griffin::python {
namespace {

/// The form of ec::multiply and ec::tweak_add.
using Function = decltype(&ec::multiply);

/// The results, the statuses, and whether all of those are known to be ok, which on a GPU they are
/// not.
using Outcome = nb::typed<nb::tuple, nb::any, nb::any, bool>;

/// The array that leads a call: the first there is, or else one of NumPy's.
std::pair<const char*, nb::object> lead_of(nb::handle points, nb::handle scalars,
                                           const std::optional<Array>& out) {
  if (points.is_valid() && !Rows::is_plain(points)) return {"points", nb::borrow(points)};
  if (!Rows::is_plain(scalars)) return {"scalars", nb::borrow(scalars)};
  if (out) return {"out", *out};
  return {"scalars", nb::module_::import_("numpy").attr("empty")(0, "uint8")};
}

ec::Options options_of(const char* operation, std::string_view format,
                       std::optional<std::string_view> devices,
                       std::optional<const ec::KeyTable*> table, bool constant_time,
                       std::string_view verify) {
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

std::int64_t count_rows(const std::optional<Rows>& points, const Rows& scalars) {
  if (points && points->view().shape.rank() == 2) return points->view().shape[0];
  return scalars.view().shape.rank() == 2 ? scalars.view().shape[0] : 1;
}

/// For public_keys, `function` and `points` are null.
Outcome compute(const char* operation, Function function, nb::handle points, nb::handle scalars,
                ec::Options options, const std::optional<Array>& out) {
  const auto [lead_name, lead] = lead_of(points, scalars, out);
  Call call(operation, lead_name, lead);
  std::optional<Rows> p;
  if (function != nullptr) p.emplace(operation, Rows::Kind::points, points, call);
  const Rows k(operation, Rows::Kind::scalars, scalars, call);
  const std::int64_t rows = count_rows(p, k);
  const Call::Result result = out ? Call::Result{nb::borrow<Lead>(*out), call.output("out", *out)}
                                  : call.result(DType::uint8, {rows, point_size(options.format)});
  const Call::Result status = call.result(DType::uint8, {rows});

  ec::Stats stats;
  options.stats = &stats;
  call.run([&](StreamView stream) {
    if (function != nullptr) {
      function(p->view(), k.view(), result.view, status.view, options, {}, stream);
    } else {
      ec::public_keys(k.view(), result.view, status.view, options, {}, stream);
    }
  });
  const bool known_ok = status.view.device.is_cpu() && stats.invalid_rows == 0;
  return nb::make_tuple(result.array, status.array, known_ok);
}

Outcome public_keys(nb::handle scalars, std::string_view format,
                    std::optional<std::string_view> devices,
                    std::optional<const ec::KeyTable*> table, bool constant_time,
                    std::string_view verify, const std::optional<Array>& out) {
  const auto options = options_of("public_keys", format, devices, table, constant_time, verify);
  return compute("public_keys", nullptr, {}, scalars, options, out);
}

void bind_with_points(nb::module_& module, const char* operation, Function function) {
  module.def(operation, [=](nb::handle points, nb::handle scalars, std::string_view format,
                            std::optional<std::string_view> devices,
                            std::optional<const ec::KeyTable*> table, bool constant_time,
                            std::string_view verify, const std::optional<Array>& out) {
    const auto options = options_of(operation, format, devices, table, constant_time, verify);
    return compute(operation, function, points, scalars, options, out);
  });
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
  module.def("describe_status", [](std::uint8_t status) { return to_string(ec::Status{status}); });
}

}  // namespace griffin::python
