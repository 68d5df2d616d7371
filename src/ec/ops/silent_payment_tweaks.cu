// What a BIP 352 index holds for a transaction: hash_Inputs(least outpoint ‖ A)·A, where A is the
// sum of its eligible inputs' keys.
#include "ec/math/sha2.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "ec/ops/row_step.h"
#include "griffin/ec/wallet.h"

namespace griffin::ec {
namespace {

constexpr std::string_view kInputsTag = "BIP0352/Inputs";

struct HashInputs {
  TaggedHash hash;
  InputColumn outpoints;
  InputColumn sums;  ///< Uncompressed.
  std::uint8_t* scalars;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const std::uint8_t prefix = kEvenPrefix | (sums[row][64] & 1);
    store_big_endian(scalars + row * kScalarSize, hash({outpoints[row], kOutpointSize},
                                                       {&prefix, 1}, {sums[row] + 1, kHashSize}));
  }
};

/// A sum that failed is all zeros, which the multiplication calls an invalid point.
struct KeepFirstFailures {
  const Status* first;
  Status* status;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    if (first[row] != Status::ok) status[row] = first[row];
  }
};

struct SilentPaymentTweaks {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "silent_payment_tweaks";
  enum Index : std::uint8_t { keys, offsets, outpoints, out, status, sums, sum_status, scalars };
  static constexpr std::array kColumns{
      ColumnSpec{"input_keys", Type::point, Role::groups},
      ColumnSpec{"offsets", Type::offsets, Role::input},
      ColumnSpec{"outpoints", Type::bytes, Role::broadcast, !kSecret, kOutpointSize},
      ColumnSpec{"out", Type::point, Role::output},
      ColumnSpec{"status", Type::status, Role::output},
      ColumnSpec{"sums", Type::point, Role::temporary},
      ColumnSpec{"sum_status", Type::status, Role::temporary},
      ColumnSpec{"scalars", Type::scalar, Role::temporary}};
  static constexpr std::array kForms{Form::variable_base};

  static Multiplication product(const Job& job) {
    return job.with_points(Form::variable_base, sums, scalars, out, status);
  }

  static void steps(const Job& job, const Context& context) {
    static const TaggedHash hash(kInputsTag);
    context.sum(job.summation(keys, offsets, sums, sum_status));
    run_row_step(context, job.rows,
                 HashInputs{hash, job.input(outpoints), job.input(sums), job.output(scalars)});
    context.multiply(product(job));
    run_row_step(context, job.rows,
                 KeepFirstFailures{job.statuses(sum_status), job.statuses(status)});
  }

  static void oracle(const Job& operands) {
    std::array<std::uint8_t, point_size(Format::compressed)> sum;
    Status verdict{};
    reference::Digest scalar;
    Job job = operands;
    job.list.insert(job.list.end(), {{.data = sum.data(), .width = std::ssize(sum)},
                                     {.data = &verdict, .width = 1},
                                     {.data = scalar.data(), .width = kScalarSize}});
    reference::sum(job.summation(keys, offsets, sums, sum_status));
    scalar = reference::tagged_hash(
        kInputsTag, {{job.input(outpoints).data, kOutpointSize}, {sum.data(), std::ssize(sum)}});
    reference::multiply(product(job));
    KeepFirstFailures{&verdict, job.statuses(status)}(0);
  }
};

}  // namespace

constinit const Operation kSilentPaymentTweaks = make_operation<SilentPaymentTweaks>();

}  // namespace griffin::ec
