// An operation that the library does not have, written as one in src/ec/ops would be. It has bytes
// of other widths, an optional operand, a third output and a temporary.
#include "ec/ops/keys_from_seeds.h"
#include "ec/ops/reference.h"
#include "ec/ops/row_step.h"

namespace griffin::ec {
namespace {

struct SpellScalars {
  InputColumn seeds;
  InputColumn top_bytes;  ///< Null if they are left out.
  std::uint8_t* scalars;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    std::uint8_t* const scalar = scalars + row * kScalarSize;
    for (int i = 0; i < kScalarSize; ++i) scalar[i] = seeds[row][i % kSeedSize];
    if (top_bytes.data != nullptr) scalar[0] = *top_bytes[row];
  }
};

struct SumKeys {
  Multiplication keys;
  std::uint8_t* checksums;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    std::uint8_t sum = 0;
    for (int i = 0; i < point_size(keys.out_format); ++i) sum += keys.out_row(row)[i];
    checksums[row] = sum;
  }
};

struct KeysFromSeeds {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "keys_from_seeds";
  enum Index : std::uint8_t { seeds, top_bytes, out, checksums, status, scalars };
  static constexpr std::array kColumns{
      ColumnSpec{"seeds", Type::bytes, Role::input, kSecret, kSeedSize},
      ColumnSpec{"top_bytes", Type::bytes, Role::broadcast, kSecret, 1},
      ColumnSpec{"out", Type::point, Role::output},
      ColumnSpec{"checksums", Type::bytes, Role::output, !kSecret, 1},
      ColumnSpec{"status", Type::status, Role::output},
      ColumnSpec{"scalars", Type::scalar, Role::temporary, kSecret}};
  static constexpr std::array kForms{Form::fixed_base};

  static void steps(const Job& job, const Context& context) {
    run_row_step(context, job.rows,
                 SpellScalars{job.input(seeds), job.input(top_bytes), job.output(scalars)});
    const Multiplication keys = job.fixed_base(scalars, out, status);
    context.multiply(keys);
    run_row_step(context, job.rows, SumKeys{keys, job.output(checksums)});
  }

  static void oracle(const Job& job) {
    std::array<std::uint8_t, kScalarSize> scalar{};
    Job row = job;
    row.list.push_back({.data = scalar.data(), .width = kScalarSize});
    SpellScalars{row.input(seeds), row.input(top_bytes), scalar.data()}(0);
    const Multiplication key = row.fixed_base(scalars, out, status);
    reference::multiply(key);
    SumKeys{key, row.output(checksums)}(0);
  }
};

}  // namespace

constinit const Operation kKeysFromSeeds = make_operation<KeysFromSeeds>();

}  // namespace griffin::ec
