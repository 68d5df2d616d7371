// BIP 341's output key: P + hash_TapTweak(x ‖ Merkle root)·G, where P is the point with the
// internal key's x and an even y. BIP 86 leaves out the root.
#include "ec/math/sha2.h"
#include "ec/ops/even_keys.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "griffin/ec/wallet.h"

namespace griffin::ec {
namespace {

constexpr std::string_view kTapTweakTag = "TapTweak";

struct HashTapTweaks {
  TaggedHash hash;
  InputColumn xs;
  InputColumn roots;
  std::int64_t root_size;
  std::uint8_t* scalars;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    store_big_endian(scalars + row * kScalarSize,
                     hash({xs[row], kHashSize}, {roots[row], root_size}));
  }
};

struct SplitParities {
  InputColumn compressed;
  std::uint8_t* out;
  std::uint8_t* parities;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    store_big_endian(out + row * kHashSize, load_big_endian(compressed[row] + 1));
    parities[row] = compressed[row][0] & 1;
  }
};

struct TaprootOutputKeys {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "taproot_output_keys";
  enum Index : std::uint8_t { keys, roots, out, parities, status, scalars, even, compressed };
  static constexpr std::array kColumns{
      ColumnSpec{"keys", Type::point, Role::broadcast},
      ColumnSpec{"merkle_roots", Type::bytes, Role::broadcast, !kSecret, kHashSize},
      ColumnSpec{"out", Type::bytes, Role::output, !kSecret, point_size(Format::xonly)},
      ColumnSpec{"parities", Type::bytes, Role::output, !kSecret, 1},
      ColumnSpec{"status", Type::status, Role::output},
      ColumnSpec{"scalars", Type::scalar, Role::temporary},
      ColumnSpec{"even", Type::point, Role::temporary},
      ColumnSpec{"compressed", Type::bytes, Role::temporary, !kSecret,
                 point_size(Format::compressed)}};
  static constexpr std::array kForms{Form::fixed_base_add};

  static void steps(const Job& job, const Context& context) {
    static const TaggedHash hash(kTapTweakTag);
    run_row_step(context, job.rows,
                 HashTapTweaks{hash, x_of(job.input(keys), job.format(keys)), job.input(roots),
                               job.list[roots].width, job.output(scalars)});
    const Multiplication product = job.with_points(Form::fixed_base_add, keys, scalars,
                                                   job.has(parities) ? compressed : out, status);
    context.multiply(with_even_points(product, job.output(even), context));
    if (!job.has(parities)) return;
    run_row_step(context, job.rows,
                 SplitParities{job.input(compressed), job.output(out), job.output(parities)});
  }

  static void oracle(const Job& job) {
    const reference::Encoded key = reference::even_point(job.input(keys).data, job.format(keys));
    const reference::Digest tweak = reference::tagged_hash(
        kTapTweakTag, {{&key[1], kHashSize}, {job.input(roots).data, job.list[roots].width}});
    reference::Encoded result;
    reference::multiply({.form = Form::fixed_base_add,
                         .point_format = Format::uncompressed,
                         .rows = 1,
                         .points = {key.data()},
                         .scalars = {tweak.data()},
                         .out = result.data(),
                         .status = job.statuses(status)});
    std::copy_n(&result[1], kHashSize, job.output(out));
    if (job.has(parities)) *job.output(parities) = result[0] & 1;
  }
};

}  // namespace

constinit const Operation kTaprootOutputKeys = make_operation<TaprootOutputKeys>();

}  // namespace griffin::ec
