/// A GPU for core/cuda/pipeline_schedule.h that keeps only CUDA's promises: a stream runs in order,
/// and waits for the events that it is told to. All else happens in a seeded random order.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "griffin/buffer.h"
#include "griffin/stream.h"

namespace griffin::test {

/// One lives at a time, and the static functions act on it. Its memory is the host's.
class SimulatedGpu {
 public:
  /// An even seed does no work before the host waits for it.
  explicit SimulatedGpu(unsigned seed) : random_(seed), is_lazy_(seed % 2 == 0) { current = this; }
  SimulatedGpu(const SimulatedGpu&) = delete;
  SimulatedGpu& operator=(const SimulatedGpu&) = delete;
  ~SimulatedGpu() { current = nullptr; }

  struct Scope {
    Scope(std::string_view /*operation*/, Device /*device*/) { ++current->scopes_; }
    ~Scope() { --current->scopes_; }
  };

  struct Stream {
    explicit Stream(Device /*device*/) {}
    ~Stream() { EXPECT_TRUE(current->streams_[this].empty()); }
    explicit operator StreamView() const { return {const_cast<Stream*>(this)}; }
  };

  class Event {
   public:
    explicit Event(std::string_view /*operation*/) { EXPECT_GT(current->scopes_, 0); }

    void record(StreamView stream) {
      reached_ = std::make_shared<bool>(false);
      launch(stream, [reached = reached_] { *reached = true; });
    }
    void wait(StreamView stream) const {
      current->push(stream, {[] {}, reached_});
    }
    void synchronize() const {
      current->run_until([this] { return *reached_; });
    }
    [[nodiscard]] double seconds_since(const Event& start) const {
      EXPECT_TRUE(*start.reached_ && *reached_);
      return 1;
    }

   private:
    std::shared_ptr<bool> reached_ = std::make_shared<bool>(true);
  };

  static void launch(StreamView stream, std::function<void()> work) {
    EXPECT_GT(current->scopes_, 0) << "no GPU is current";
    current->push(stream, {std::move(work), nullptr});
  }

  static void copy(std::string_view operation, Device /*device*/, const void* source,
                   void* destination, std::int64_t bytes, StreamView stream) {
    if (!is_pinned(operation, source) && !is_pinned(operation, destination)) {
      ++current->pageable_copies;
    }
    launch(stream, [=] { std::memcpy(destination, source, bytes); });
  }

  static bool is_pinned(std::string_view /*operation*/, const void* address) {
    const auto holds = [address](std::span<const std::uint8_t> memory) {
      return address >= memory.data() && address < memory.data() + memory.size();
    };
    return std::ranges::any_of(current->pinned, holds) ||
           std::ranges::any_of(current->staging_, holds);
  }

  struct Staging : Buffer {
    Staging(std::string_view /*operation*/, std::int64_t bytes) : Buffer(bytes) {
      std::memset(data(), 0, bytes);
      current->staging_.emplace_back(static_cast<std::uint8_t*>(data()), bytes);
    }
  };

  static void synchronize(std::string_view /*operation*/, Device device, StreamView stream) {
    drain(device, stream);
  }

  static void drain(Device /*device*/, StreamView stream) {
    current->run_until([stream] { return current->streams_[stream.handle()].empty(); });
    current->last_staged.clear();
    for (const auto memory : current->staging_) {
      current->last_staged.insert(current->last_staged.end(), memory.begin(), memory.end());
    }
  }

  static void queue_wipe(const Workspace& memory, StreamView stream) {
    current->push(stream, {[memory] { std::memset(memory.data, 0, memory.size); }, nullptr});
  }

  [[nodiscard]] bool is_idle() const {
    return std::ranges::all_of(streams_, [](const auto& stream) { return stream.second.empty(); });
  }

  std::vector<std::span<const std::uint8_t>> pinned;  ///< The caller's.
  std::vector<std::uint8_t> last_staged;  ///< All that the staging buffers held at the last drain.
  int pageable_copies = 0;

 private:
  struct Command {
    std::function<void()> work;
    std::shared_ptr<bool> after;
  };

  void push(StreamView stream, Command command) {
    streams_[stream.handle()].push_back(std::move(command));
    while (!is_lazy_ && random_() % 2 == 0) step();
  }

  /// False if no stream can go on.
  bool step() {
    std::vector<std::deque<Command>*> ready;
    for (auto& [handle, stream] : streams_) {
      if (!stream.empty() && (!stream[0].after || *stream[0].after)) ready.push_back(&stream);
    }
    if (ready.empty()) return false;
    std::deque<Command>& stream = *ready[random_() % ready.size()];
    stream.front().work();
    stream.pop_front();
    return true;
  }

  void run_until(const std::function<bool()>& is_done) {
    while (!is_done()) ASSERT_TRUE(step()) << "deadlock";
  }

  static inline SimulatedGpu* current = nullptr;

  std::mt19937 random_;
  bool is_lazy_;
  int scopes_ = 0;
  std::map<const void*, std::deque<Command>> streams_;
  std::vector<std::span<const std::uint8_t>> staging_;
};

}  // namespace griffin::test
