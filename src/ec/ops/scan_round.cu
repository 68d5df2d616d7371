// The shared secret is scan key·tweak, and the candidate key is spend key + t_k·G, where t_k is
// hash_SharedSecret(secret ‖ k). matching.h compares that with the outputs.
#include "ec/ops/scan_round.h"

#include <cstring>

#include "ec/math/sha2.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "ec/ops/row_step.h"

namespace griffin::ec {
namespace {

using scan_round::kCounterSize;
using scan_round::kSecretSize;

struct HashSecrets {
  TaggedHash hash;
  InputColumn secrets;
  const std::uint8_t* k;
  Groups outputs;
  Status* status;
  std::uint8_t* scalars;
  Match* matches;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    if (!outputs.is_valid(row)) status[row] = Status::invalid_offsets;
    // n is no tweak, so a row that has failed gets no candidate.
    store_big_endian(scalars + row * kScalarSize,
                     select(status[row] == Status::ok,
                            hash({secrets[row], kSecretSize}, {k, kCounterSize}), group_order()));
    matches[row] = kNoMatch;
  }
};

struct MarkPaid {
  const Status* candidate_status;
  const Match* matches;
  Status* status;
  std::uint8_t* paid;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    if (status[row] == Status::ok) status[row] = candidate_status[row];
    paid[row] = matches[row] != kNoMatch ? 1 : 0;
  }
};

/// key + output is the negative of -output - key, so it is a label's point with the other parity.
Word label_by_reference(const reference::Encoded& key, secp256k1_pubkey output,
                        std::span<const LabelPoint> labels) {
  Word found = 0;
  for (int sign = 0; sign < 2; ++sign) {
    [[maybe_unused]] const int always_one =
        secp256k1_ec_pubkey_negate(reference::context(), &output);
    reference::Encoded sum = key;
    reference::add_given(output, false, sum);
    for (Word i = 0; i < labels.size(); ++i) {
      const bool same_x = is_equal(load_big_endian(&sum[1]), labels[i].x);
      found = select(both(same_x, (sum.back() & 1U) != labels[i].y_parity), i + 1, found);
    }
  }
  return found;
}

struct ScanRound {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;
  using enum scan_round::Index;

  static constexpr std::string_view kName = scan_round::kName;
  static constexpr std::array kColumns{
      ColumnSpec{"tweaks", Type::point, Role::broadcast},
      ColumnSpec{"outputs", Type::point, Role::groups},
      ColumnSpec{"offsets", Type::offsets, Role::input},
      ColumnSpec{"scan_key", Type::scalar, Role::broadcast, kSecret},
      ColumnSpec{"spend_key", Type::point, Role::broadcast},
      ColumnSpec{"k", Type::bytes, Role::broadcast, !kSecret, kCounterSize},
      ColumnSpec{"labels", Type::bytes, Role::list, kSecret, sizeof(LabelPoint)},
      ColumnSpec{"status", Type::status, Role::output},
      ColumnSpec{"paid", Type::bytes, Role::output, !kSecret, 1},
      ColumnSpec{"matches", Type::bytes, Role::output, !kSecret, sizeof(Match)},
      ColumnSpec{"secrets", Type::bytes, Role::output, kSecret, kSecretSize},
      ColumnSpec{"own_secrets", Type::bytes, Role::temporary, kSecret, kSecretSize},
      ColumnSpec{"scalars", Type::scalar, Role::temporary, kSecret},
      ColumnSpec{"candidates", Type::point, Role::temporary, kSecret},
      ColumnSpec{"candidate_status", Type::status, Role::temporary}};
  static constexpr std::array kForms{Form::variable_base, Form::fixed_base_add};

  static Multiplication shared_secrets(const Job& job) {
    return job.with_points(Form::variable_base, tweaks, scan_key,
                           job.has(secrets) ? secrets : own_secrets, status);
  }

  static Multiplication candidate_keys(const Job& job) {
    return job.with_points(Form::fixed_base_add, spend_key, scalars, candidates, candidate_status);
  }

  static Matching matching(const Job& job) {
    return {.rows = job.rows,
            .outputs = job.groups(outputs, offsets),
            .output_format = job.format(outputs),
            .candidates = job.output(candidates),
            .status = job.statuses(candidate_status),
            .labels = static_cast<const LabelPoint*>(job.list[labels].data),
            .label_count = job.has(labels) ? job.list[labels].count : 0,
            .matches = static_cast<Match*>(job.list[matches].data)};
  }

  static void steps(const Job& job, const Context& context) {
    static const TaggedHash hash(scan_round::kSharedSecretTag);
    const Multiplication ecdh = shared_secrets(job);
    const Matching search = matching(job);
    context.multiply(ecdh);
    run_row_step(context, job.rows,
                 HashSecrets{hash,
                             {ecdh.out, kSecretSize},
                             job.input(k).data,
                             search.outputs,
                             ecdh.status,
                             job.output(scalars),
                             search.matches});
    context.multiply(candidate_keys(job));
    context.match(search);
    run_row_step(context, job.rows,
                 MarkPaid{search.status, search.matches, ecdh.status, job.output(paid)});
  }

  static Match match_by_reference(const Matching& search, const reference::Encoded& key) {
    const core::Range group = search.outputs.of(0);
    for (std::int64_t index = group.begin; index < group.end; ++index) {
      if (core::declassified(search.is_candidate(0, index)))
        return match_of(index - group.begin, 0);
      secp256k1_pubkey output;
      if (search.label_count == 0 ||
          !reference::parse(search.outputs[index], search.output_format, output)) {
        continue;
      }
      const Word label = core::declassified(
          label_by_reference(key, output, {search.labels, search.labels + search.label_count}));
      if (label != 0) return match_of(index - group.begin, label);
    }
    return kNoMatch;
  }

  static void oracle(const Job& operands) {
    reference::Encoded secret;
    reference::Digest scalar;
    reference::Encoded key;
    Job job = operands;
    job.list.insert(job.list.end(), {{.data = secret.data(), .width = kSecretSize},
                                     {.data = scalar.data(), .width = kScalarSize},
                                     {.data = key.data(), .width = std::ssize(key)},
                                     operands.list[status]});
    const Multiplication ecdh = shared_secrets(job);
    reference::multiply(ecdh);
    scalar = reference::tagged_hash(scan_round::kSharedSecretTag,
                                    {{ecdh.out, kSecretSize}, {job.input(k).data, kCounterSize}});
    if (*ecdh.status == Status::ok) reference::multiply(candidate_keys(job));
    const Match match =
        *ecdh.status == Status::ok ? match_by_reference(matching(job), key) : kNoMatch;
    std::memcpy(job.output(matches), &match, sizeof(match));
    *job.output(paid) = match != kNoMatch ? 1 : 0;
  }
};

}  // namespace

constinit const Operation kScanRound = make_operation<ScanRound>();

}  // namespace griffin::ec
