#include "griffin/c/runtime.h"

#include <vector>

#include "capi/call.h"
#include "core/gpu.h"
#include "griffin/threads.h"

namespace griffin::capi {
extern "C" {

const char* griffin_version() { return GRIFFIN_VERSION; }

griffin_status griffin_device_parse(const char* name, griffin_device* device) {
  return guard(__func__, [&](Call call) {
    call.required("device", device) = to_c(Device::parse(call.text("name", name)));
  });
}

griffin_status griffin_devices(const griffin_device** devices, int64_t* count) {
  return guard(__func__, [&](Call call) {
    static const auto* const all = [] {
      std::vector<griffin_device> found;
      for (const DeviceInfo& info : griffin::devices()) found.push_back(to_c(info.device));
      return new std::vector(found);
    }();
    call.required("devices", devices) = all->data();
    call.required("count", count) = std::ssize(*all);
  });
}

griffin_status griffin_device_get_info(griffin_device device, griffin_device_info* info) {
  return guard(__func__, [&](Call call) {
    const DeviceInfo found = device_info(call.device("device", device));
    griffin_device_info result{};
    found.name.copy(result.name, sizeof result.name - 1);
    result.memory = found.memory;
    result.processors = found.processors;
    result.compute_capability = found.compute_capability;
    call.write("info", info, result);
  });
}

griffin_status griffin_get_num_threads(int64_t* count) {
  return guard(__func__, [&](Call call) { call.required("count", count) = num_threads(); });
}

griffin_status griffin_set_num_threads(int64_t count) {
  return guard(__func__, [&](Call call) {
    call.check_range("count", count, 0, kMostThreads);
    set_num_threads(static_cast<int>(count));
  });
}

griffin_status griffin_stream_create(griffin_device device, griffin_stream* stream) {
  return guard(__func__, [&](Call call) {
    griffin_stream& result = call.new_handle("stream", stream);
    const Device owner = call.device("device", device);
    if (owner.is_cpu()) return;
    result = static_cast<griffin_stream>(core::gpu::create_stream(call.function(), owner));
  });
}

griffin_status griffin_stream_free(griffin_stream stream) {
  if (stream != nullptr) core::gpu::destroy_stream(stream);
  return GRIFFIN_OK;
}

griffin_status griffin_synchronize(griffin_device device, griffin_stream stream) {
  return guard(__func__, [&](Call call) { synchronize(call.device("device", device), stream); });
}

griffin_status griffin_buffer_create(int64_t bytes, griffin_device device,
                                     griffin_buffer** buffer) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("buffer", buffer);
    make_handle<Buffer>(result, bytes, call.device("device", device));
  });
}

griffin_status griffin_buffer_create_pinned(int64_t bytes, griffin_buffer** buffer) {
  return guard(__func__, [&](Call call) {
    auto& result = call.new_handle("buffer", buffer);
    make_handle<Buffer>(result, Buffer::pinned(bytes));
  });
}

griffin_status griffin_buffer_data(griffin_buffer* buffer, void** data) {
  return guard(__func__, [&](Call call) {
    call.required("data", data) = call.object<Buffer>("buffer", buffer).data();
  });
}

griffin_status griffin_buffer_free(griffin_buffer* buffer) {
  return guard(__func__, [&](Call call) { call.destroy<Buffer>("buffer", buffer); });
}

griffin_status griffin_copy(const griffin_tensor* source, const griffin_tensor* destination,
                            griffin_stream stream) {
  return guard(__func__, [&](Call call) {
    copy(call.tensor("source", source), call.tensor("destination", destination), stream);
  });
}

}  // extern "C"
}  // namespace griffin::capi
