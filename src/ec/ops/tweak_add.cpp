// P + k·G, as in BIP 32 and Taproot.
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"

namespace griffin::ec {
namespace {

struct TweakAdd {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "tweak_add";
  enum Index : std::uint8_t { points, scalars, out, status };
  static constexpr std::array kColumns{
      ColumnSpec{"points", Type::point, Role::broadcast},
      ColumnSpec{"scalars", Type::scalar, Role::broadcast, kSecret},
      ColumnSpec{"out", Type::point, Role::output},
      ColumnSpec{"status", Type::status, Role::output}};
  static constexpr std::array kForms{Form::fixed_base_add};

  static Multiplication product(const Job& job) {
    return job.with_points(Form::fixed_base_add, points, scalars, out, status);
  }

  static void steps(const Job& job, const Context& context) { context.multiply(product(job)); }
  static void oracle(const Job& job) { reference::multiply(product(job)); }
};

}  // namespace

constinit const Operation kTweakAdd = make_operation<TweakAdd>();

}  // namespace griffin::ec
