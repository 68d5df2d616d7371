/// The public functions.
#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "core/scratch.h"
#include "core/tuning/advice.h"
#include "ec/ops/operations.h"
#include "ec/run/call.h"
#include "ec/run/choices.h"
#include "ec/run/chunks.h"
#include "ec/run/key_table.h"
#include "griffin/ec.h"
#include "griffin/tuning.h"

namespace griffin::ec {
namespace {

/// As in "a, b or c".
std::string operation_names() {
  std::string names;
  for (const Operation* operation : kOperations) {
    const char* const joint = operation == kOperations.back() ? " or " : ", ";
    names.append(names.empty() ? "" : joint).append(operation->name);
  }
  return names;
}

std::int64_t workspace_for(std::span<const Operation* const> operations, std::int64_t rows,
                           Device device, const Options& options) {
  constexpr std::string_view kOperation = "workspace_size";
  if (rows < 0) core::fail(kOperation, "rows is {}, which is negative", rows);
  const std::vector<Device> workers = choose_workers(kOperation, device, options);
  if (rows == 0 || workers.size() > 1) return 0;
  const Device compute = workers.front();

  std::int64_t cap = options.table_options.max_memory;
  if (cap == 0 && options.table != nullptr) cap = detail::Table::of(*options.table).max_memory;
  if (cap == 0) cap = kUnlimited;
  const std::int64_t table =
      options.table != nullptr ? detail::Table::of(*options.table).on(compute).size() : 0;
  std::int64_t size = 0;
  for (const Operation* operation : operations) {
    if (compute != device && std::ranges::any_of(operation->columns, &ColumnSpec::is_unbounded)) {
      core::fail(kOperation,
                 "what {} takes to a GPU has no fixed size, so let it borrow its scratch",
                 operation->name);
    }
    for (const Timing timing : {Timing::constant, Timing::variable}) {
      if (timing == Timing::constant && !operation->has_secret()) continue;
      const auto [least, best] = scratch_need({operation, device, compute, timing}, rows);
      size = std::max(size, std::clamp(cap - table, least, best));
    }
  }
  return core::round_up(size, core::kBufferAlignment);
}

}  // namespace

std::string to_string(Status status) {
  switch (status) {
    case Status::ok:
      return "ok";
    case Status::invalid_scalar:
      return "the scalar is out of range";
    case Status::invalid_point:
      return "the point is not a valid encoding of a point on the curve";
    case Status::infinity:
      return "the result is the point at infinity";
    case Status::invalid_signature:
      return "the signature's r, s or recovery id is not one that a signature can have";
    case Status::high_s:
      return "the signature's s is above half the group order";
    case Status::wrong_signature:
      return "the signature does not match the key and the message";
    case Status::invalid_index:
      return "the index is not from 0 to 2^31 - 1: a hardened child needs the private key";
    case Status::invalid_offsets:
      return "the offsets fall, or are out of range";
    case Status::missing:
      return "a value is null";
    case Status::malformed:
      return "a value has the wrong length, or is not hex";
  }
  return fmt::format("unknown status {}", static_cast<int>(status));
}

void public_keys(const ConstTensorView& scalars, const TensorView& out, const TensorView& status,
                 const Options& options, const Workspace& workspace, StreamView stream) {
  call(kPublicKeys, {scalars, out, status}, options, workspace, stream);
}

void multiply(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
              const TensorView& status, const Options& options, const Workspace& workspace,
              StreamView stream) {
  call(kMultiply, {points, scalars, out, status}, options, workspace, stream);
}

void tweak_add(const ConstTensorView& points, const ConstTensorView& scalars, const TensorView& out,
               const TensorView& status, const Options& options, const Workspace& workspace,
               StreamView stream) {
  call(kTweakAdd, {points, scalars, out, status}, options, workspace, stream);
}

void sum_points(const ConstTensorView& points, const ConstTensorView& offsets,
                const TensorView& out, const TensorView& status, const Options& options,
                const Workspace& workspace, StreamView stream) {
  call(kSumPoints, {points, offsets, out, status}, options, workspace, stream);
}

void convert(const ConstTensorView& points, Format format, const TensorView& out,
             const TensorView& status, const Options& options, const Workspace& workspace,
             StreamView stream) {
  Options with_format = options;
  with_format.format = format;
  call(kConvert, {points, out, status}, with_format, workspace, stream);
}

void verify_schnorr(const ConstTensorView& keys, const ConstTensorView& messages,
                    const ConstTensorView& signatures, const TensorView& status,
                    const Options& options, const Workspace& workspace, StreamView stream) {
  call(kVerifySchnorr, {keys, messages, std::nullopt, std::nullopt, signatures, status}, options,
       workspace, stream);
}

void verify_schnorr(const ConstTensorView& keys, const ConstTensorView& messages,
                    const ConstTensorView& offsets, const ConstTensorView& signatures,
                    const TensorView& status, const Options& options, const Workspace& workspace,
                    StreamView stream) {
  call(kVerifySchnorr, {keys, std::nullopt, messages, offsets, signatures, status}, options,
       workspace, stream);
}

void verify_ecdsa(const ConstTensorView& keys, const ConstTensorView& digests,
                  const ConstTensorView& signatures, const TensorView& status,
                  const Options& options, const Workspace& workspace, StreamView stream) {
  call(options.allow_high_s ? kVerifyEcdsaOfAnyS : kVerifyEcdsa,
       {keys, digests, signatures, status}, options, workspace, stream);
}

void recover(const ConstTensorView& digests, const ConstTensorView& signatures,
             const TensorView& out, const TensorView& status, const Options& options,
             const Workspace& workspace, StreamView stream) {
  call(kRecover, {digests, signatures, out, status}, options, workspace, stream);
}

void derive_children(const ConstTensorView& key, const ConstTensorView& chain_code,
                     const ConstTensorView& indices, const TensorView& out,
                     const std::optional<TensorView>& chain_codes, const TensorView& status,
                     const Options& options, const Workspace& workspace, StreamView stream) {
  refuse_xonly(kDeriveChildren.name, "key", key);
  call(kDeriveChildren, {key, chain_code, indices, out, chain_codes, status}, options, workspace,
       stream);
}

void taproot_output_keys(const ConstTensorView& keys,
                         const std::optional<ConstTensorView>& merkle_roots, const TensorView& out,
                         const std::optional<TensorView>& parities, const TensorView& status,
                         const Options& options, const Workspace& workspace, StreamView stream) {
  call(kTaprootOutputKeys, {keys, merkle_roots, out, parities, status}, options, workspace, stream);
}

void silent_payment_tweaks(const ConstTensorView& input_keys, const ConstTensorView& offsets,
                           const ConstTensorView& outpoints, const TensorView& out,
                           const TensorView& status, const Options& options,
                           const Workspace& workspace, StreamView stream) {
  call(kSilentPaymentTweaks, {input_keys, offsets, outpoints, out, status}, options, workspace,
       stream);
}

std::int64_t workspace_size(std::int64_t rows, Device device, const Options& options) {
  return workspace_for(kOperations, rows, device, options);
}

std::int64_t workspace_size(std::string_view operation, std::int64_t rows, Device device,
                            const Options& options) {
  if (find_operation(operation) != nullptr) return workspace_size(rows, device, options);
  const auto* const job = std::ranges::find(kJobs, operation, &Operation::name);
  if (job == kJobs.end()) {
    core::fail("workspace_size", "operation is '{}', which is no function that takes a workspace",
               operation);
  }
  return workspace_for({job, 1}, rows, device, options);
}

std::vector<TuningAdvice> tuning_advice(std::string_view operation, std::int64_t rows,
                                        Device device, const Options& options) {
  constexpr std::string_view kOperation = "tuning_advice";
  const Operation* const which = find_operation(operation);
  if (which == nullptr) {
    core::fail(kOperation, "operation is '{}', but must be {}", operation, operation_names());
  }
  if (rows < 0) core::fail(kOperation, "rows is {}, which is negative", rows);
  const std::vector<Device> workers = choose_workers(kOperation, device, options);
  if (workers.size() > 1) {
    core::fail(kOperation, "the call runs on {} devices, but advice is for one", workers.size());
  }
  if (rows == 0) return {};
  std::vector<TuningAdvice> advice;
  for (const tuning::Choice& choice :
       choices_for({which, device, workers[0], Timing::variable}, rows, options)) {
    advice.push_back(tuning::explain(workers[0], choice));
  }
  return advice;
}

}  // namespace griffin::ec
