#include "capi/weights.h"

#include <bit>

#include "core/fail.h"

namespace griffin::capi {
namespace {

nn::Scheme scheme_of(Call call, griffin_nn_scheme scheme) {
  call.check_range("scheme", scheme, GRIFFIN_NN_INT4, GRIFFIN_NN_Q6_K);
  return static_cast<nn::Scheme>(scheme - GRIFFIN_NN_INT4);
}

/// It checks the size itself, since C++'s refusal would advise 0 for a whole row.
std::int64_t group_of(Call call, std::int64_t group, nn::Scheme scheme) {
  constexpr std::int64_t kLeast = 32;
  constexpr std::int64_t kMost = 1 << 30;
  if (scheme >= nn::Scheme::q4_k) return kLeast;  // A K-quant ignores it.
  if (group == 0) return scheme == nn::Scheme::fp8 ? nn::kWholeRow : kLeast;
  if (group == GRIFFIN_NN_WHOLE_ROW) return nn::kWholeRow;
  if (group < kLeast || group > kMost || !std::has_single_bit(static_cast<std::uint64_t>(group))) {
    core::fail(call.function(),
               "options.group is {}, but must be a power of two from {} to 2^30, or "
               "GRIFFIN_NN_WHOLE_ROW",
               group, kLeast);
  }
  return group;
}

}  // namespace

const nn::PackedWeight* packed_of(Call call, Call::Name name, const griffin_nn_weight* weight) {
  const auto [tensor, packed] = call.required(name, weight);
  if ((tensor == nullptr) == (packed == nullptr)) {
    core::fail(call.function(), "{} sets {} tensor {} packed, but must set one", name,
               tensor == nullptr ? "neither" : "both", tensor == nullptr ? "nor" : "and");
  }
  return packed == nullptr ? nullptr : &call.object<nn::PackedWeight>(name, packed);
}

nn::WeightView weight_of(Call call, Call::Name name, const griffin_nn_weight* weight) {
  if (const nn::PackedWeight* const packed = packed_of(call, name, weight)) return *packed;
  return call.tensor(name, weight->tensor);
}

nn::QuantizeOptions quantize_options_of(Call call, griffin_nn_scheme scheme,
                                        const griffin_nn_quantize_options* options) {
  const griffin_nn_quantize_options given = call.read("options", options);
  const nn::Scheme chosen = scheme_of(call, scheme);
  return {chosen, group_of(call, given.group, chosen), given.zero_points != 0,
          given.fp8_activations != 0};
}

extern "C" {

griffin_status griffin_nn_packed_weight_create(const griffin_tensor* weight, griffin_stream stream,
                                               griffin_nn_packed_weight** packed) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("packed", packed);
    make_handle<nn::PackedWeight>(result, call.tensor("weight", weight), stream);
  });
}

griffin_status griffin_nn_packed_weight_quantize(const griffin_tensor* weight,
                                                 griffin_nn_scheme scheme,
                                                 const griffin_nn_quantize_options* options,
                                                 griffin_stream stream,
                                                 griffin_nn_packed_weight** packed) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("packed", packed);
    const nn::QuantizeOptions how = quantize_options_of(call, scheme, options);
    make_handle<nn::PackedWeight>(
        result, nn::PackedWeight::quantize(call.tensor("weight", weight), how, stream));
  });
}

griffin_status griffin_nn_packed_weight_from_quantized(
    griffin_nn_scheme scheme, const griffin_tensor* codes, const griffin_tensor* scales,
    const griffin_nn_quantized_options* options, griffin_dtype dtype, griffin_device device,
    griffin_stream stream, griffin_nn_packed_weight** packed) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("packed", packed);
    const griffin_nn_quantized_options given = call.read("options", options);
    const nn::Scheme chosen = scheme_of(call, scheme);
    const nn::QuantizedValues values{
        .scheme = chosen,
        .group = group_of(call, given.group, chosen),
        .codes = call.tensor("codes", codes),
        .scales = call.tensor("scales", scales),
        .zero_points = call.tensor_or_null("options.zero_points", given.zero_points),
        .group_indices = call.tensor_or_null("options.group_indices", given.group_indices),
        .group_scales = call.tensor_or_null("options.group_scales", given.group_scales),
        .minimums = call.tensor_or_null("options.minimums", given.minimums),
        .group_minimums = call.tensor_or_null("options.group_minimums", given.group_minimums),
        .fp8_activations = given.fp8_activations != 0};
    make_handle<nn::PackedWeight>(
        result, nn::PackedWeight::from_quantized(values, call.dtype("dtype", dtype),
                                                 call.device("device", device), stream));
  });
}

griffin_status griffin_nn_packed_weight_free(griffin_nn_packed_weight* packed) {
  return guard(__func__, [&](Call call) { call.destroy<nn::PackedWeight>("packed", packed); });
}

griffin_status griffin_nn_dequantize(const griffin_nn_packed_weight* packed,
                                     const griffin_tensor* out, griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    nn::dequantize(call.object<nn::PackedWeight>("packed", packed), call.tensor("out", out),
                   stream);
  });
}

griffin_status griffin_nn_packed_weight_get_info(const griffin_nn_packed_weight* packed,
                                                 griffin_nn_packed_weight_info* info) {
  return guard(__func__, [&](Call call) {
    const auto& weight = call.object<nn::PackedWeight>("packed", packed);
    griffin_nn_packed_weight_info result{};
    result.shape[0] = weight.shape()[0];
    result.shape[1] = weight.shape()[1];
    result.bytes = weight.size();
    result.device = to_c(weight.device());
    result.dtype = to_c(weight.dtype());
    if (const std::optional<nn::Quantization> format = weight.quantization()) {
      result.scheme = to_c(format->scheme);
      result.group =
          format->group == nn::kWholeRow ? std::int64_t{GRIFFIN_NN_WHOLE_ROW} : format->group;
      result.scale_dtype = to_c(format->scale_dtype);
      result.zero_points = format->zero_points ? 1 : 0;
      result.fp8_activations = format->fp8_activations ? 1 : 0;
    }
    call.write("info", info, result);
  });
}

}  // extern "C"
}  // namespace griffin::capi
