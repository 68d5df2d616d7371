#include <atomic>
#include <map>
#include <utility>

#include "core/fail.h"
#include "griffin/models.h"
#include "models/engine/requests.h"
#include "models/engine/state.h"

namespace griffin::models {

/// They change only in a turn of the model.
struct Engine::Requests {
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
  std::map<std::int64_t, std::shared_ptr<Sequence>> open;
  std::int64_t added = 0;
  std::atomic<std::int64_t> size = 0;  ///< Of `open`, for any thread to read.
};

Engine::Engine(const Model& model) : state_(model.state_), requests_(std::make_unique<Requests>()) {
  state_->runner("Engine");  // It throws for an encoder.
}

Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

std::int64_t Engine::add(std::span<const Token> prompt, const GenerateOptions& options) {
  constexpr std::string_view kAdd = "add";
  if (options.on_token || options.should_stop) {
    core::fail(kAdd, "a request takes no on_token or should_stop: use step and cancel");
  }
  const auto sequence = sequence_to_generate(kAdd, prompt, options, state_->info());
  const auto turn = state_->take_turn(kAdd);
  sequence->id = requests_->added++;
  sequence->name = fmt::format("{}: request {}", kStep, sequence->id);
  sequence->inbox = requests_->inbox;
  requests_->open.emplace(sequence->id, sequence);
  ++requests_->size;
  state_->runner(kAdd).scheduler().add(sequence);
  return sequence->id;
}

std::vector<Update> Engine::step() {
  const auto turn = state_->take_turn(kStep);
  std::vector<Update>& updates = requests_->inbox->updates;
  if (updates.empty() && !requests_->open.empty()) state_->runner(kStep).step();
  for (const Update& update : updates) {
    if (update.finish_reason) requests_->open.erase(update.request);
  }
  requests_->size = std::ssize(requests_->open);
  return std::exchange(updates, {});
}

void Engine::cancel(std::int64_t request) {
  constexpr std::string_view kCancel = "cancel";
  const auto turn = state_->take_turn(kCancel);
  if (request < 0 || request >= requests_->added)
    core::fail(kCancel, "there is no request {}", request);
  if (const auto found = requests_->open.find(request); found != requests_->open.end()) {
    state_->runner(kCancel).scheduler().end(*found->second,
                                            {.finish_reason = FinishReason::cancelled});
  }
}

std::int64_t Engine::size() const { return requests_->size; }

}  // namespace griffin::models
