// The transfer engine. A transfer poisons its destination, and lands only when it is waited for.
#include <algorithm>
#include <cstring>

#include "state.h"

namespace griffin::gcu::model {
namespace {

constexpr std::size_t kMostContexts = 5;  // No more are known to run.
constexpr const char* kOutOfBounds = "transfer out of bounds";

bool is_live(const tops_dte_ctx_t* context) {
  return std::count(engine().contexts.begin(), engine().contexts.end(), context) != 0;
}

bool is_busy(const tops_dte_ctx_t* context) {
  return std::any_of(engine().in_flight.begin(), engine().in_flight.end(),
                     [&](const Transfer& transfer) { return transfer.context == context; });
}

Window whole(const tops::mdspan& span) {
  const Storage storage = locate(span.space, span.data);
  if (span.rows <= 0 || span.columns <= 0) fail("empty transfer");
  if (span.rows * span.columns > storage.floats_left) fail(kOutOfBounds);
  return {span.space, storage.data, span.rows, span.columns, span.columns, storage.counters};
}

/// The part of `span` at `offsets` that is shaped like `shape`.
Window part(const tops::mdspan& span, const tops::mdspan& shape, tops::Offsets offsets) {
  Window window = whole(span);
  if (offsets[0] < 0 || offsets[0] + shape.rows > span.rows || offsets[1] < 0 ||
      offsets[1] + shape.columns > span.columns) {
    fail(kOutOfBounds);
  }
  window.data += offsets[0] * window.pitch + offsets[1];
  window.rows = shape.rows;
  window.columns = shape.columns;
  return window;
}

/// Calls visit(row, the floats in the rows before it, bytes).
template <typename Visit>
void for_each_row(const Window& window, bool writes, Visit visit) {
  if (window.space == tops::Shared) {
    const float* last_row = window.data + (window.rows - 1) * window.pitch;
    note_shared_access(window.data, last_row + window.columns, writes);
  }
  for (std::int64_t index = 0; index < window.rows; ++index) {
    visit(window.data + index * window.pitch, index * window.columns,
          window.columns * sizeof(float));
  }
}

void count(const Window& to, const Window& from) {
  const auto bytes = static_cast<std::int64_t>(from.rows * from.columns * sizeof(float));
  engine().counts.bytes[to.space][from.space] += bytes;
  if (from.counters) from.counters->bytes_read.fetch_add(bytes, std::memory_order_relaxed);
  if (to.counters) to.counters->bytes_written.fetch_add(bytes, std::memory_order_relaxed);
}

tops::event start(const tops_dte_ctx_t& context, const Window& to, const Window& from) {
  if (!is_live(&context)) fail("context not initialised");
  if (is_busy(&context)) fail("two transfers on one context");
  std::vector<float> source(from.rows * from.columns);
  for_each_row(from, false, [&](float* row, std::int64_t at, std::size_t bytes) {
    std::memcpy(&source[at], row, bytes);
  });
  for_each_row(to, true, [](float* row, std::int64_t /*at*/, std::size_t bytes) {
    std::memset(row, kPoisonByte, bytes);
  });
  count(to, from);
  ++engine().counts.asynchronous_transfers;
  engine().in_flight.push_back({++engine().last_id, &context, to, from, std::move(source)});
  std::size_t& most = engine().counts.most_in_flight;
  most = std::max(most, engine().in_flight.size());
  return {engine().last_id};
}

void land(const Transfer& transfer) {
  const std::vector<float>& source = transfer.source_at_start;
  for_each_row(transfer.from, false, [&](float* row, std::int64_t at, std::size_t bytes) {
    if (std::memcmp(static_cast<void*>(row), static_cast<const void*>(&source[at]), bytes) != 0) {
      fail("source changed in flight");
    }
  });
  const std::vector<unsigned char> poison(transfer.to.columns * sizeof(float), kPoisonByte);
  for_each_row(transfer.to, true, [&](float* row, std::int64_t at, std::size_t bytes) {
    if (std::memcmp(static_cast<void*>(row), poison.data(), bytes) != 0) {
      fail("destination changed in flight");
    }
    std::memcpy(row, &source[at], bytes);
  });
}

void finish_synchronously(tops::event transfer) {
  tops::wait(transfer);
  Report& counts = engine().counts;
  --counts.asynchronous_transfers;
  --counts.waits;
  ++counts.synchronous_transfers;
}

}  // namespace
}  // namespace griffin::gcu::model

namespace model = griffin::gcu::model;

void tops_dte_ctx_t::init() {
  if (model::is_live(this)) model::fail("context initialised twice");
  if (model::engine().contexts.size() == model::kMostContexts) model::fail("more than 5 contexts");
  model::engine().contexts.push_back(this);
}

// Destructors call this, so it must not throw.
void tops_dte_ctx_t::destroy() {
  if (!model::is_live(this)) model::record("context not initialised");
  if (model::is_busy(this)) model::record("event never waited for");
  auto& contexts = model::engine().contexts;
  contexts.erase(std::remove(contexts.begin(), contexts.end(), this), contexts.end());
}

namespace tops {

event memcpy_async(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from) {
  const model::Window source = model::whole(from);
  model::Window destination = model::whole(to);
  if (from.rows * from.columns > to.rows * to.columns) model::fail(model::kOutOfBounds);
  destination.rows = from.rows;
  destination.columns = destination.pitch = from.columns;
  return model::start(context, destination, source);
}

event slice_async(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets) {
  return model::start(context, model::whole(to), model::part(from, to, offsets));
}

event deslice_async(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from,
                    Offsets offsets) {
  return model::start(context, model::part(to, from, offsets), model::whole(from));
}

void wait(event transfer) {
  auto& in_flight = model::engine().in_flight;
  const auto found = std::find_if(in_flight.begin(), in_flight.end(),
                                  [&](const auto& other) { return other.id == transfer.id; });
  if (transfer.id == 0) model::fail("event of no transfer");
  if (found == in_flight.end()) model::fail("event waited for twice");
  model::land(*found);
  in_flight.erase(found);
  ++model::engine().counts.waits;
}

void memcpy(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from) {
  model::finish_synchronously(memcpy_async(context, to, from));
}

void slice(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets) {
  model::finish_synchronously(slice_async(context, to, from, offsets));
}

void deslice(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets) {
  model::finish_synchronously(deslice_async(context, to, from, offsets));
}

void check_vector_access(const float* address) {
  if (model::locate(Private, address).floats_left < vlength<vfloat>()) {
    model::fail("wrong address space");
  }
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(vfloat) != 0) {
    model::fail("misaligned vector access");
  }
}

}  // namespace tops
