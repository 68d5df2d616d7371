// Memories, threads and barriers.
//
// A kernel's addresses of global and shared memory are pages that can't be touched, and the floats
// are kept elsewhere. A thread's stack is its L1.
#include <sys/mman.h>
#include <tops/tops_runtime.h>

#include <algorithm>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>
#include <mutex>
#include <thread>

#include "state.h"

namespace griffin::gcu {

constexpr int kSharedBytes = 24 << 20;
constexpr int kLargestPage = 64 << 10;
alignas(kLargestPage) float shared_memory[kSharedBytes / sizeof(float)];

namespace model {
namespace {

constexpr std::int64_t kFloatBytes = sizeof(float);

std::int64_t bytes_between(const void* from, const void* to) {
  return reinterpret_cast<std::intptr_t>(to) - reinterpret_cast<std::intptr_t>(from);
}

bool is_within(const void* address, const void* start, std::int64_t bytes) {
  return bytes_between(start, address) >= 0 && bytes_between(start, address) < bytes;
}

std::vector<float> poisoned_floats(std::size_t bytes) {
  float poison = 0;
  std::memset(&poison, kPoisonByte, sizeof poison);
  return std::vector<float>(bytes / kFloatBytes, poison);
}

struct Allocation {
  void* address;
  std::int64_t reserved_bytes;  // With a margin, so that an overrun is known to be this one's.
  std::vector<float> floats;
  Counters counters;
};

struct SharedAccess {
  int thread;
  const float* begin;
  const float* end;
  bool writes;
};

struct Block {
  std::vector<float> shared;
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<SharedAccess> accesses;  // Since the last barrier
  int waiting = 0;
  int barriers = 0;
  bool a_thread_has_ended = false;
};

struct Thread {
  Block* block;
  const void* stack_top;
  Engine engine;
  sigjmp_buf on_direct_access;
};

struct EndOfThread {};

std::list<Allocation> allocations;
std::mutex report_mutex;
Report report;
topsError_t last_error = topsSuccess;
struct sigaction usual_segv_action;
thread_local Thread* current = nullptr;

Allocation* allocation_at(const void* address) {
  for (Allocation& allocation : allocations) {
    if (is_within(address, allocation.address, allocation.reserved_bytes)) return &allocation;
  }
  return nullptr;
}

Storage storage_in(std::vector<float>& floats, const void* start, const void* address,
                   Counters* counters) {
  const std::int64_t at = bytes_between(start, address) / kFloatBytes;
  const std::int64_t left = static_cast<std::int64_t>(floats.size()) - at;
  return {left > 0 ? &floats[at] : nullptr, left, counters};
}

void on_segv(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (current != nullptr && (allocation_at(info->si_addr) != nullptr ||
                             is_within(info->si_addr, shared_memory, kSharedBytes))) {
    siglongjmp(current->on_direct_access, 1);
  }
  sigaction(SIGSEGV, &usual_segv_action, nullptr);  // A true crash, which will now happen again.
}

/// Leaves poison where the kernel's variables will be.
__attribute__((noinline)) void poison_stack() {
  char l1[kL1Bytes];
  std::memset(l1, kPoisonByte, sizeof l1);
  asm volatile("" : : "r"(l1) : "memory");
}

void run_thread(Thread& thread, void (*call)(void*), void* closure) {
  current = &thread;
  thread.stack_top = __builtin_frame_address(0);
  if (sigsetjmp(thread.on_direct_access, 1) != 0) {
    record("direct access to global or shared memory");
  } else {
    try {
      poison_stack();
      call(closure);
      if (!thread.engine.in_flight.empty()) fail("event never waited for");
      if (!thread.engine.contexts.empty()) fail("context never destroyed");
    } catch (const EndOfThread&) {  // Its fault is on record.
    }
  }
  const std::lock_guard lock(thread.block->mutex);
  thread.block->a_thread_has_ended = true;
  thread.block->changed.notify_all();
}

void add_to_report(const Report& counts) {
  report.synchronous_transfers += counts.synchronous_transfers;
  report.asynchronous_transfers += counts.asynchronous_transfers;
  report.waits += counts.waits;
  report.most_in_flight = std::max(report.most_in_flight, counts.most_in_flight);
  for (int to = 0; to < 3; ++to) {
    for (int from = 0; from < 3; ++from) report.bytes[to][from] += counts.bytes[to][from];
  }
}

void run_threads(int block_count, int block_size, int shared_bytes, void (*call)(void*),
                 void* closure) {
  std::vector<Block> blocks(block_count);
  for (Block& block : blocks) block.shared = poisoned_floats(shared_bytes);
  std::vector<Thread> threads(blocks.size() * block_size);
  std::vector<std::thread> running;
  for (int index = 0; index < block_count * block_size; ++index) {
    threads[index].block = &blocks[index / block_size];
    running.emplace_back([&, index] {
      threadIdx = {index % block_size};
      blockIdx = {index / block_size};
      blockDim = {block_size};
      gridDim = {block_count};
      run_thread(threads[index], call, closure);
    });
  }
  for (std::thread& thread : running) thread.join();
  for (const Thread& thread : threads) add_to_report(thread.engine.counts);
  for (const Block& block : blocks) report.barriers += block.barriers;
}

const char* fault_in_launch(int blocks, int threads, int shared_bytes) {
  if (threads > 12) return "more than 12 threads";
  if (blocks > 2) return "more than 2 blocks";
  if (threads < 1 || blocks < 1) return "empty grid";
  if (shared_bytes < 0 || shared_bytes > kSharedBytes) return "shared memory over 24 MB";
  return "";
}

}  // namespace

void run_grid(int blocks, int threads, int shared_bytes, void (*call)(void*), void* closure) {
  report = {fault_in_launch(blocks, threads, shared_bytes)};
  if (report.fault.empty()) {
    struct sigaction action {};
    action.sa_sigaction = on_segv;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &usual_segv_action);
    mprotect(shared_memory, kSharedBytes, PROT_NONE);
    run_threads(blocks, threads, shared_bytes, call, closure);
    mprotect(shared_memory, kSharedBytes, PROT_READ | PROT_WRITE);
    sigaction(SIGSEGV, &usual_segv_action, nullptr);
  }
  if (report.fault.empty()) return;
  std::fprintf(stderr, "GCU model: %s\n", report.fault.c_str());
  last_error = topsErrorLaunchFailure;
}

Engine& engine() { return current->engine; }

void record(const char* fault) {
  const std::lock_guard lock(report_mutex);
  if (!report.fault.empty()) return;
  report.fault = fault + (", in block " + std::to_string(blockIdx.x)) + ", thread " +
                 std::to_string(threadIdx.x);
}

void fail(const char* fault) {
  record(fault);
  throw EndOfThread{};
}

Storage locate(tops::AddressSpace space, const float* address) {
  const void* stack_bottom = __builtin_frame_address(0);
  const std::int64_t stack_bytes = bytes_between(stack_bottom, current->stack_top);
  if (stack_bytes > kL1Bytes) fail("L1 over budget");
  if (space == tops::Private && is_within(address, stack_bottom, stack_bytes)) {
    return {const_cast<float*>(address), bytes_between(address, current->stack_top) / kFloatBytes,
            nullptr};
  }
  if (space == tops::Shared && is_within(address, shared_memory, kSharedBytes)) {
    return storage_in(current->block->shared, shared_memory, address, nullptr);
  }
  Allocation* allocation = space == tops::Global ? allocation_at(address) : nullptr;
  if (allocation == nullptr) fail("wrong address space");
  return storage_in(allocation->floats, allocation->address, address, &allocation->counters);
}

void note_shared_access(const float* begin, const float* end, bool writes) {
  Block& block = *current->block;
  const std::lock_guard lock(block.mutex);
  for (const SharedAccess& other : block.accesses) {
    if (other.thread != threadIdx.x && (writes || other.writes) && begin < other.end &&
        other.begin < end) {
      fail("missing barrier");
    }
  }
  block.accesses.push_back({threadIdx.x, begin, end, writes});
}

const Report& last_launch() { return report; }

Traffic traffic_of(const float* allocation) {
  const Counters& counters = allocation_at(allocation)->counters;
  return {counters.bytes_read, counters.bytes_written};
}

}  // namespace model
}  // namespace griffin::gcu

namespace model = griffin::gcu::model;

void __syncthreads() {
  model::Block& block = *model::current->block;
  std::unique_lock lock(block.mutex);
  const int barrier = block.barriers;
  if (++block.waiting == blockDim.x) {
    block.waiting = 0;
    block.accesses.clear();
    ++block.barriers;
    block.changed.notify_all();
  }
  block.changed.wait(lock, [&] { return block.barriers != barrier || block.a_thread_has_ended; });
  if (block.barriers == barrier) model::fail("barrier that a thread never reaches");
}

topsError_t topsMalloc(void** pointer, std::size_t bytes) {
  const std::size_t reserved = bytes + griffin::gcu::kLargestPage;
  void* address = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return topsErrorInvalidValue;
  model::Allocation& allocation = model::allocations.emplace_back();
  allocation.address = *pointer = address;
  allocation.reserved_bytes = static_cast<std::int64_t>(reserved);
  allocation.floats = model::poisoned_floats(bytes);
  return topsSuccess;
}

topsError_t topsFree(void* pointer) {
  const model::Allocation* found = model::allocation_at(pointer);
  if (found == nullptr || found->address != pointer) return topsErrorInvalidValue;
  munmap(pointer, found->reserved_bytes);
  model::allocations.remove_if([&](const auto& allocation) { return &allocation == found; });
  return topsSuccess;
}

topsError_t topsMemcpy(void* to, const void* from, std::size_t bytes, topsMemcpyKind kind) {
  const bool uploads = kind == topsMemcpyHostToDevice;
  const void* address = uploads ? to : from;
  model::Allocation* found = model::allocation_at(address);
  if (found == nullptr) return topsErrorInvalidValue;
  const model::Storage storage = model::storage_in(found->floats, found->address, address, nullptr);
  if (storage.data == nullptr ||
      static_cast<std::int64_t>(bytes) > storage.floats_left * model::kFloatBytes) {
    return topsErrorInvalidValue;
  }
  std::memcpy(uploads ? storage.data : to, uploads ? from : storage.data, bytes);
  return topsSuccess;
}

topsError_t topsGetLastError() {
  const topsError_t error = model::last_error;
  model::last_error = topsSuccess;
  return error;
}
