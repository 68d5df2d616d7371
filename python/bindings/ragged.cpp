// The operators on ragged batches: paged attention, pooling and sampling.
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "call.h"
#include "griffin/nn.h"

namespace griffin::python {
namespace {

using MaybeArray = const std::optional<Array>&;
using MaybeOut = const std::optional<Lead>&;
using MaybeCount = std::optional<std::int64_t>;

// These make a shape of any operands, and leave it to the operator to name a wrong one.

Dims attended_shape(Dims q, const Dims& v) {
  if (q.rank() > 0 && v.rank() > 0) q[-1] = v[-1];
  return q;
}

std::int64_t first_extent(const ConstTensorView& view) {
  return view.shape.rank() > 0 ? view.shape[0] : 0;
}

Lead paged_attention(const Lead& q, const Array& k_cache, const Array& v_cache,
                     const Array& query_starts, const Array& key_lengths, const Array& block_table,
                     bool causal, std::optional<float> scale, MaybeCount window,
                     std::optional<float> softcap, MaybeCount max_queries, MaybeOut out) {
  Call call("paged_attention", "q", q);
  const auto keys = call.input("k_cache", k_cache);
  const auto values = call.input("v_cache", v_cache);
  const auto starts = call.input("query_starts", query_starts);
  const auto lengths = call.input("key_lengths", key_lengths);
  const auto table = call.input("block_table", block_table);
  const auto result =
      call.result(call.lead().dtype, attended_shape(call.lead().shape, values.shape), out);
  call.run([&](StreamView stream) {
    nn::paged_attention(call.lead(), keys, values, starts, lengths, table, result.view,
                        {causal, scale, window, softcap, max_queries}, {}, stream);
  });
  return result.array;
}

Lead ragged_attention(const Lead& q, const Array& k, const Array& v, const Array& query_starts,
                      bool causal, std::optional<float> scale, MaybeCount window,
                      std::optional<float> softcap, MaybeCount max_queries, MaybeOut out) {
  Call call("ragged_attention", "q", q);
  const auto keys = call.input("k", k);
  const auto values = call.input("v", v);
  const auto starts = call.input("query_starts", query_starts);
  const auto result =
      call.result(call.lead().dtype, attended_shape(call.lead().shape, values.shape), out);
  call.run([&](StreamView stream) {
    nn::ragged_attention(call.lead(), keys, values, starts, result.view,
                         {causal, scale, window, softcap, max_queries}, {}, stream);
  });
  return result.array;
}

void append_paged_kv(const Array& k, const Array& v, const Array& slots, const Array& k_cache,
                     const Array& v_cache) {
  Call call("append_paged_kv", "k", k);
  const auto new_values = call.input("v", v);
  const auto places = call.input("slots", slots);
  const auto keys = call.output("k_cache", k_cache);
  const auto values = call.output("v_cache", v_cache);
  call.run([&](StreamView stream) {
    nn::append_paged_kv(call.lead(), new_values, places, keys, values, stream);
  });
}

Lead pool(const Lead& x, const Array& starts, std::string_view pooling, MaybeOut out) {
  using enum nn::Pooling;
  const auto mode = choose<nn::Pooling>("pool", "pooling", pooling,
                                        {{"first", first},
                                         {"last", last},
                                         {"max", max},
                                         {"mean", mean},
                                         {"mean_sqrt_length", mean_sqrt_length},
                                         {"weighted_mean", weighted_mean}});
  Call call("pool", "x", x);
  const auto edges = call.input("starts", starts);
  const Dims shape =
      attended_shape({std::max<std::int64_t>(first_extent(edges) - 1, 0), 0}, call.lead().shape);
  const auto result = call.result(DType::float32, shape, out);
  call.run([&](StreamView stream) { nn::pool(call.lead(), edges, result.view, mode, stream); });
  return result.array;
}

Lead sample(const Lead& logits, MaybeArray seeds, MaybeArray offsets, MaybeArray temperature,
            MaybeArray top_k, MaybeArray top_p, MaybeArray min_p, MaybeArray repetition_penalty,
            MaybeArray history, MaybeArray history_starts, MaybeOut out) {
  Call call("sample", "logits", logits);
  const nn::SampleOptions options{call.optional_input("seeds", seeds),
                                  call.optional_input("offsets", offsets),
                                  call.optional_input("temperature", temperature),
                                  call.optional_input("top_k", top_k),
                                  call.optional_input("top_p", top_p),
                                  call.optional_input("min_p", min_p),
                                  call.optional_input("repetition_penalty", repetition_penalty),
                                  call.optional_input("history", history),
                                  call.optional_input("history_starts", history_starts)};
  const auto result = call.result(DType::int32, {first_extent(call.lead())}, out);
  call.run([&](StreamView stream) { nn::sample(call.lead(), result.view, options, {}, stream); });
  return result.array;
}

Lead log_probabilities(const Lead& logits, const Array& tokens, MaybeOut out) {
  Call call("log_probabilities", "logits", logits);
  const auto chosen = call.input("tokens", tokens);
  const auto result = call.result(DType::float32, {first_extent(call.lead())}, out);
  call.run(
      [&](StreamView stream) { nn::log_probabilities(call.lead(), chosen, result.view, stream); });
  return result.array;
}

}  // namespace

void bind_ragged(nb::module_& module) {
  module.def("paged_attention", paged_attention)
      .def("ragged_attention", ragged_attention)
      .def("append_paged_kv", append_paged_kv)
      .def("pool", pool)
      .def("sample", sample)
      .def("log_probabilities", log_probabilities);
}

}  // namespace griffin::python
