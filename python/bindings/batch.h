/// A curve call from Python: its operands, options, results and statuses.
#pragma once

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include <deque>
#include <initializer_list>
#include <optional>
#include <tuple>
#include <vector>

#include "call.h"
#include "rows.h"

namespace griffin::python {

/// The format, the devices, the table, whether in constant time, what to verify, whether a value
/// that cannot be read fails only its row, and `out`.
using Settings = std::tuple<std::string_view, std::optional<std::string_view>,
                            std::optional<const ec::KeyTable*>, bool, std::string_view, bool,
                            std::optional<Array>>;

/// The results, the statuses, and whether all of those are known to be ok, which on a GPU they are
/// not.
using Outcome = nb::typed<nb::tuple, nb::typed<nb::list, nb::any>, nb::any, bool>;

class Batch {
 public:
  enum class Role : std::uint8_t {
    rows,
    broadcast,  ///< One value, or one row, serves all.
    groups,     ///< The next operand has their offsets.
    offsets,
    key,  ///< One value, on any device, which must be readable.
  };

  struct Input {
    Rows::Spec spec;
    nb::handle object;  ///< Null for one that is left out, which comes last.
    Role role = Role::broadcast;
  };

  Batch(const char* operation, std::initializer_list<Input> inputs, const Settings& settings);

  const ConstTensorView& operator[](int input) const { return operands_[input].view; }

  /// Of messages that differ in size.
  [[nodiscard]] const std::optional<ConstTensorView>& message_offsets() const {
    return message_offsets_;
  }

  /// A new result with `width` bytes a row. The first is `out`, if there is one.
  TensorView result(std::int64_t width);
  TensorView points() { return result(point_size(options.format)); }

  /// Calls `work(status, stream)` without the GIL.
  template <class Work>
  Outcome run(const Work& work) {
    const Call::Result status = call_.result(DType::uint8, {rows_});
    options.stats = &stats_;
    call_.run([&](StreamView stream) { work(status.view, stream); });
    return finish(status);
  }

  ec::Options options;

 private:
  struct Operand {
    Operand(const char* operation, const Input& input, Call& call, bool tolerant)
        : rows(operation, input.spec, input.object, call, tolerant),
          role(input.role),
          view(rows.view()) {}

    Rows rows;
    Role role;
    ConstTensorView view;
    bool is_shared = false;
  };

  Batch(const char* operation, std::initializer_list<Input> inputs, const Settings& settings,
        const std::pair<const char*, nb::object>& lead);

  /// Settles its shape, and returns the rows that it implies, if any.
  std::optional<std::int64_t> add(const char* operation, const Input& input, bool tolerant);
  ConstTensorView beside_lead(const ConstTensorView& view);
  void fail_row(std::int64_t row, ec::Status cause, const TensorView& status);
  Outcome finish(const Call::Result& status);

  nb::object lead_;
  Call call_;
  std::optional<Array> out_;
  std::deque<Operand> operands_;
  std::optional<ConstTensorView> message_offsets_;
  std::int64_t rows_ = 1;
  std::vector<Call::Result> uploads_;
  std::vector<Call::Result> results_;
  ec::Stats stats_;
};

}  // namespace griffin::python
