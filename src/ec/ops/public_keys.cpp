// k·G: public keys from private keys.
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"

namespace griffin::ec {
namespace {

struct PublicKeys {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "public_keys";
  enum Index : std::uint8_t { scalars, out, status };
  static constexpr std::array kColumns{ColumnSpec{"scalars", Type::scalar, Role::input, kSecret},
                                       ColumnSpec{"out", Type::point, Role::output},
                                       ColumnSpec{"status", Type::status, Role::output}};
  static constexpr std::array kForms{Form::fixed_base};

  static Multiplication product(const Job& job) { return job.fixed_base(scalars, out, status); }

  static void steps(const Job& job, const Context& context) { context.multiply(product(job)); }
  static void oracle(const Job& job) { reference::multiply(product(job)); }
};

}  // namespace

constinit const Operation kPublicKeys = make_operation<PublicKeys>();

}  // namespace griffin::ec
