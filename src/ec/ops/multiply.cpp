// k·P, as in ECDH, where the product is a shared secret.
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"

namespace griffin::ec {
namespace {

struct Multiply {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "multiply";
  enum Index : std::uint8_t { points, scalars, out, status };
  static constexpr std::array kColumns{
      ColumnSpec{"points", Type::point, Role::broadcast},
      ColumnSpec{"scalars", Type::scalar, Role::broadcast, kSecret},
      ColumnSpec{"out", Type::point, Role::output, kSecret},
      ColumnSpec{"status", Type::status, Role::output}};
  static constexpr std::array kForms{Form::variable_base};

  static Multiplication product(const Job& job) {
    return job.with_points(Form::variable_base, points, scalars, out, status);
  }

  static void steps(const Job& job, const Context& context) { context.multiply(product(job)); }
  static void oracle(const Job& job) { reference::multiply(product(job)); }
};

}  // namespace

constinit const Operation kMultiply = make_operation<Multiply>();

}  // namespace griffin::ec
