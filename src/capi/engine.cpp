#include <cmath>
#include <mutex>
#include <vector>

#include "capi/call.h"
#include "capi/requests.h"
#include "griffin/c/models.h"
#include "griffin/models.h"

namespace griffin::capi {
namespace {

/// An engine, and the updates of its last step.
struct EngineWithUpdates {
  explicit EngineWithUpdates(const models::Model& model) : engine(model) {}

  /// Returns them as C has them.
  std::span<const griffin_update> keep(std::vector<models::Update> news) {
    const std::lock_guard lock(mutex);
    updates = std::move(news);
    views.clear();
    for (const auto& [request, token, log_probability, finish_reason, error] : updates) {
      views.push_back({.request = request,
                       .token = token.value_or(GRIFFIN_NO_TOKEN),
                       .log_probability = log_probability.value_or(NAN),
                       .finish_reason = finish_reason ? to_c(*finish_reason) : GRIFFIN_NOT_FINISHED,
                       .status = error ? status_of(*error) : GRIFFIN_OK,
                       .error = error ? error->what() : nullptr});
    }
    return views;
  }

  models::Engine engine;
  std::mutex mutex;
  std::vector<models::Update> updates;  ///< They own the messages.
  std::vector<griffin_update> views;
};

EngineWithUpdates& engine_of(Call call, const griffin_engine* engine) {
  return call.object<EngineWithUpdates>("engine", engine);
}

}  // namespace

extern "C" {

griffin_status griffin_engine_create(const griffin_model* model, griffin_engine** engine) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("engine", engine);
    make_handle<EngineWithUpdates>(result, call.object<models::Model>("model", model));
  });
}

griffin_status griffin_engine_free(griffin_engine* engine) {
  return guard(__func__, [&](Call call) { call.destroy<EngineWithUpdates>("engine", engine); });
}

griffin_status griffin_engine_add(griffin_engine* engine, const griffin_request* request,
                                  int64_t* number) {
  return guard(__func__, [&](Call call) {
    int64_t& result = call.required("number", number);
    const auto [prompt, options] = request_of(call, call.required("request", request));
    result = engine_of(call, engine).engine.add(prompt, options);
  });
}

griffin_status griffin_engine_step(griffin_engine* engine, const griffin_update** updates,
                                   int64_t* count) {
  return guard(__func__, [&](Call call) {
    // Checked first, or a wrong call would lose a step's tokens.
    const griffin_update*& first = call.required("updates", updates);
    int64_t& size = call.required("count", count);
    EngineWithUpdates& object = engine_of(call, engine);
    const std::span kept = object.keep(object.engine.step());
    first = kept.data();
    size = std::ssize(kept);
  });
}

griffin_status griffin_engine_cancel(griffin_engine* engine, int64_t number) {
  return guard(__func__, [&](Call call) { engine_of(call, engine).engine.cancel(number); });
}

griffin_status griffin_engine_get_size(const griffin_engine* engine, int64_t* size) {
  return guard(__func__, [&](Call call) {
    call.required("size", size) = engine_of(call, engine).engine.size();
  });
}

}  // extern "C"
}  // namespace griffin::capi
