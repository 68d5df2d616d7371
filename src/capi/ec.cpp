#include "griffin/c/ec.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "capi/call.h"
#include "griffin/ec.h"

namespace griffin::capi {
namespace {

static_assert(GRIFFIN_EC_NO_LABEL == ec::kNoLabel);

/// A call's options, and the statistics that it gathers for the caller.
class CurveOptions {
 public:
  CurveOptions(Call call, const griffin_ec_options* options) : call_(call) {
    using enum ec::Verify;
    const griffin_ec_options given = call.read("options", options);
    call.check_range("options.verify", given.verify, 0, GRIFFIN_EC_VERIFY_ALL);
    if (given.window != 0) {
      call.check_range("options.window", given.window, ec::kNarrowestWindow, ec::kWidestWindow);
    }
    options_ = {.format = call.choice("options.format", given.format, ec::Format::xonly),
                .constant_time = given.variable_time == 0,
                .table_options = {static_cast<int>(given.window), given.max_memory},
                .verify = std::array{sample, none, all}[given.verify],
                .stats = given.stats != nullptr ? &stats_ : nullptr,
                .allow_high_s = given.allow_high_s != 0};
    for (const auto device : call.array("options.devices", given.devices, given.device_count)) {
      options_.devices.push_back(call.device("options.devices", device));
    }
    if (given.table != nullptr) {
      options_.table = &call.object<ec::KeyTable>("options.table", given.table);
    }
    callers_stats_ = given.stats;
    total_ = call.read("options.stats", given.stats);
  }
  CurveOptions(const CurveOptions&) = delete;
  CurveOptions& operator=(const CurveOptions&) = delete;

  const ec::Options& operator*() const { return options_; }
  const ec::Options* operator->() const { return &options_; }

  /// Call it once the work is done.
  void add_stats() {
    if (callers_stats_ == nullptr) return;
    total_.table += stats_.table;
    total_.prepare += stats_.prepare;
    total_.upload += stats_.upload;
    total_.compute += stats_.compute;
    total_.download += stats_.download;
    total_.verify += stats_.verify;
    total_.total += stats_.total;
    total_.verified_rows += stats_.verified_rows;
    total_.invalid_rows += stats_.invalid_rows;
    total_.failed_workers += std::ranges::count(stats_.workers, true, &ec::WorkerStats::failed);
    call_.write("options.stats", callers_stats_, total_);
  }

 private:
  Call call_;
  ec::Options options_;
  ec::Stats stats_;
  griffin_ec_stats total_{};
  griffin_ec_stats* callers_stats_ = nullptr;
};

/// `guard` for a job, which also gets its options.
template <class Job>
griffin_status guard_job(const char* function, const griffin_ec_options* options, const Job& job) {
  return guard(function, [&](Call call) {
    CurveOptions converted(call, options);
    job(call, *converted);
    converted.add_stats();
  });
}

/// The tweaks are secret, so each copy is wiped: the scan's own too.
struct FoundPayments {
  explicit FoundPayments(ec::Payments&& payments) : found(payments.outputs.size()) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i].output = payments.outputs[i];
      found[i].label = payments.labels[i];
      // A byte at a time: memcpy would leave a whole tweak in a vector register.
      std::ranges::copy(payments.tweaks[i], static_cast<volatile std::uint8_t*>(found[i].tweak));
      explicit_bzero(payments.tweaks[i].data(), ec::kScalarSize);
    }
  }
  FoundPayments(const FoundPayments&) = delete;
  FoundPayments& operator=(const FoundPayments&) = delete;
  ~FoundPayments() {
    for (griffin_ec_payment& payment : found) explicit_bzero(&payment, sizeof payment);
  }

  std::vector<griffin_ec_payment> found;
};

}  // namespace

extern "C" {

const char* griffin_ec_row_message(uint8_t status) {
  if (status > GRIFFIN_EC_ROW_INVALID_OFFSETS) return "an unknown status";
  try {
    static const auto* const messages = [] {
      std::vector<std::string> all;
      for (int each = 0; each <= GRIFFIN_EC_ROW_INVALID_OFFSETS; ++each) {
        all.push_back(to_string(static_cast<ec::Status>(each)));
      }
      return new std::vector(all);
    }();
    return (*messages)[status].c_str();
  } catch (const std::bad_alloc&) {
    return "there is no memory for the status's message";
  }
}

griffin_status griffin_ec_table_create(int64_t expected_rows, const griffin_ec_options* options,
                                       griffin_ec_table** table) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("table", table);
    const CurveOptions given(call, options);
    make_handle<ec::KeyTable>(result,
                              given->devices.empty() ? std::vector{Device::cpu()} : given->devices,
                              expected_rows, given->table_options);
  });
}

griffin_status griffin_ec_table_build(const griffin_ec_table* table) {
  return guard(__func__, [&](Call call) { call.object<ec::KeyTable>("table", table).build(); });
}

griffin_status griffin_ec_table_get_size(const griffin_ec_table* table, int64_t* window,
                                         int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    const auto& object = call.object<ec::KeyTable>("table", table);
    call.required("window", window) = object.window();
    call.required("bytes", bytes) = object.size();
  });
}

griffin_status griffin_ec_table_free(griffin_ec_table* table) {
  return guard(__func__, [&](Call call) { call.destroy<ec::KeyTable>("table", table); });
}

griffin_status griffin_ec_workspace_size(const char* operation, int64_t rows, griffin_device device,
                                         const griffin_ec_options* options, int64_t* bytes) {
  return guard(__func__, [&](Call call) {
    call.required("bytes", bytes) =
        ec::workspace_size(call.text("operation", operation), rows, call.device("device", device),
                           *CurveOptions(call, options));
  });
}

griffin_status griffin_ec_public_keys(const griffin_tensor* scalars, const griffin_tensor* out,
                                      const griffin_tensor* status,
                                      const griffin_ec_options* options,
                                      const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::public_keys(call.tensor("scalars", scalars), call.tensor("out", out),
                    call.tensor("status", status), given, call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_multiply(const griffin_tensor* points, const griffin_tensor* scalars,
                                   const griffin_tensor* out, const griffin_tensor* status,
                                   const griffin_ec_options* options,
                                   const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::multiply(call.tensor("points", points), call.tensor("scalars", scalars),
                 call.tensor("out", out), call.tensor("status", status), given,
                 call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_tweak_add(const griffin_tensor* points, const griffin_tensor* scalars,
                                    const griffin_tensor* out, const griffin_tensor* status,
                                    const griffin_ec_options* options,
                                    const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::tweak_add(call.tensor("points", points), call.tensor("scalars", scalars),
                  call.tensor("out", out), call.tensor("status", status), given,
                  call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_sum_points(const griffin_tensor* points, const griffin_tensor* offsets,
                                     const griffin_tensor* out, const griffin_tensor* status,
                                     const griffin_ec_options* options,
                                     const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::sum_points(call.tensor("points", points), call.tensor("offsets", offsets),
                   call.tensor("out", out), call.tensor("status", status), given,
                   call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_convert(const griffin_tensor* points, const griffin_tensor* out,
                                  const griffin_tensor* status, const griffin_ec_options* options,
                                  const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::convert(call.tensor("points", points), given.format, call.tensor("out", out),
                call.tensor("status", status), given, call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_verify_schnorr(
    const griffin_tensor* keys, const griffin_tensor* messages, const griffin_tensor* offsets,
    const griffin_tensor* signatures, const griffin_tensor* status,
    const griffin_ec_options* options, const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    if (offsets == nullptr) {
      ec::verify_schnorr(call.tensor("keys", keys), call.tensor("messages", messages),
                         call.tensor("signatures", signatures), call.tensor("status", status),
                         given, call.workspace(workspace), stream);
    } else {
      ec::verify_schnorr(call.tensor("keys", keys), call.tensor("messages", messages),
                         call.tensor("offsets", offsets), call.tensor("signatures", signatures),
                         call.tensor("status", status), given, call.workspace(workspace), stream);
    }
  });
}

griffin_status griffin_ec_verify_ecdsa(const griffin_tensor* keys, const griffin_tensor* digests,
                                       const griffin_tensor* signatures,
                                       const griffin_tensor* status,
                                       const griffin_ec_options* options,
                                       const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::verify_ecdsa(call.tensor("keys", keys), call.tensor("digests", digests),
                     call.tensor("signatures", signatures), call.tensor("status", status), given,
                     call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_recover(const griffin_tensor* digests, const griffin_tensor* signatures,
                                  const griffin_tensor* out, const griffin_tensor* status,
                                  const griffin_ec_options* options,
                                  const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::recover(call.tensor("digests", digests), call.tensor("signatures", signatures),
                call.tensor("out", out), call.tensor("status", status), given,
                call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_parse_extended_key(const char* text, griffin_ec_extended_key* key) {
  return guard(__func__, [&](Call call) {
    const ec::ExtendedKey parsed = ec::parse_extended_key(call.text("text", text));
    griffin_ec_extended_key result{};
    std::ranges::copy(parsed.chain_code, result.chain_code);
    std::ranges::copy(parsed.key, result.key);
    result.depth = static_cast<std::uint8_t>(parsed.depth);
    call.write("key", key, result);
  });
}

griffin_status griffin_ec_derive_children(
    const griffin_tensor* key, const griffin_tensor* chain_code, const griffin_tensor* indices,
    const griffin_tensor* out, const griffin_tensor* chain_codes, const griffin_tensor* status,
    const griffin_ec_options* options, const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::derive_children(call.tensor("key", key), call.tensor("chain_code", chain_code),
                        call.tensor("indices", indices), call.tensor("out", out),
                        call.tensor_or_null("chain_codes", chain_codes),
                        call.tensor("status", status), given, call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_taproot_output_keys(
    const griffin_tensor* keys, const griffin_tensor* merkle_roots, const griffin_tensor* out,
    const griffin_tensor* parities, const griffin_tensor* status, const griffin_ec_options* options,
    const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::taproot_output_keys(
        call.tensor("keys", keys), call.tensor_or_null("merkle_roots", merkle_roots),
        call.tensor("out", out), call.tensor_or_null("parities", parities),
        call.tensor("status", status), given, call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_silent_payment_tweaks(
    const griffin_tensor* input_keys, const griffin_tensor* offsets,
    const griffin_tensor* outpoints, const griffin_tensor* out, const griffin_tensor* status,
    const griffin_ec_options* options, const griffin_workspace* workspace, griffin_stream stream) {
  return guard_job(__func__, options, [&](Call call, const ec::Options& given) {
    ec::silent_payment_tweaks(call.tensor("input_keys", input_keys),
                              call.tensor("offsets", offsets), call.tensor("outpoints", outpoints),
                              call.tensor("out", out), call.tensor("status", status), given,
                              call.workspace(workspace), stream);
  });
}

griffin_status griffin_ec_scan_silent_payments(
    const griffin_tensor* tweaks, const griffin_tensor* outputs, const griffin_tensor* offsets,
    const griffin_tensor* scan_key, const griffin_tensor* spend_key, const uint32_t* labels,
    int64_t label_count, const griffin_tensor* status, const griffin_ec_options* options,
    griffin_stream stream, griffin_ec_payments** payments) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("payments", payments);
    CurveOptions given(call, options);
    make_handle<FoundPayments>(
        result, ec::scan_silent_payments(
                    call.tensor("tweaks", tweaks), call.tensor("outputs", outputs),
                    call.tensor("offsets", offsets), call.tensor("scan_key", scan_key),
                    call.tensor("spend_key", spend_key), call.array("labels", labels, label_count),
                    call.tensor("status", status), *given, stream));
    given.add_stats();
  });
}

griffin_status griffin_ec_payments_get(const griffin_ec_payments* payments,
                                       const griffin_ec_payment** found, int64_t* count) {
  return guard(__func__, [&](Call call) {
    const auto& all = call.object<FoundPayments>("payments", payments).found;
    call.required("found", found) = all.data();
    call.required("count", count) = std::ssize(all);
  });
}

griffin_status griffin_ec_payments_free(griffin_ec_payments* payments) {
  return guard(__func__, [&](Call call) { call.destroy<FoundPayments>("payments", payments); });
}

}  // extern "C"
}  // namespace griffin::capi
