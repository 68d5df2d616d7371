/// Statuses, devices, tensors, memory and streams. griffin/griffin.h has the rules of every call.
#ifndef GRIFFIN_C_RUNTIME_H
#define GRIFFIN_C_RUNTIME_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The library's, as in "0.1.0".
const char* griffin_version(void);

/// Later releases may add statuses, so take any but GRIFFIN_OK for a failure.
typedef int32_t griffin_status;
enum {
  GRIFFIN_OK = 0,
  GRIFFIN_ERROR_INVALID_ARGUMENT = 1,    ///< The call is wrong: a null, a shape, a type, a range.
  GRIFFIN_ERROR_UNSUPPORTED = 2,         ///< It is valid, but this release does not implement it.
  GRIFFIN_ERROR_INVALID_DATA = 3,        ///< A file is damaged, or in another format.
  GRIFFIN_ERROR_IO = 4,                  ///< The system could not open, read or write a file.
  GRIFFIN_ERROR_OUT_OF_MEMORY = 5,       ///< On the host or on a GPU.
  GRIFFIN_ERROR_DEVICE_UNAVAILABLE = 6,  ///< There is no such GPU, or no driver for it.
  GRIFFIN_ERROR_DEVICE_FAILURE = 7,      ///< A CUDA call or a kernel failed.
  GRIFFIN_ERROR_CHECK_FAILED = 8,        ///< A result failed Griffin's own check of it.
  GRIFFIN_ERROR_UNEXPECTED = 9           ///< Anything else, such as an exception from a callback.
};

/// The message of this thread's last failed call, or "". The thread's next failure overwrites it.
/// It names the operation, the argument and its value, and never holds a private key.
const char* griffin_last_error(void);

typedef int32_t griffin_device_type;
enum { GRIFFIN_CPU = 0, GRIFFIN_CUDA = 1 };

/// All zeros is the CPU.
typedef struct griffin_device {
  griffin_device_type type;
  int32_t index;
} griffin_device;

/// Reads "cpu", "cuda", "cuda:N", or "auto" for the first GPU if there is one, and else the CPU.
griffin_status griffin_device_parse(const char* name, griffin_device* device);

/// The CPU, then every GPU that Griffin can use. The array lasts as long as the process.
griffin_status griffin_devices(const griffin_device** devices, int64_t* count);

typedef struct griffin_device_info {
  size_t struct_size;
  char name[256];
  int64_t memory;              ///< Bytes installed.
  int32_t processors;          ///< CPU threads, or a GPU's multiprocessors.
  int32_t compute_capability;  ///< 90 for sm_90; 0 for the CPU.
} griffin_device_info;

griffin_status griffin_device_get_info(griffin_device device, griffin_device_info* info);

/// The most threads that a call on the CPU uses. Setting it holds for the calling thread, and for
/// every thread that has yet to make its first call. Zero restores OpenMP's number.
griffin_status griffin_get_num_threads(int64_t* count);
griffin_status griffin_set_num_threads(int64_t count);

/// Zero is no type, so that one that was left out is noticed.
typedef int32_t griffin_dtype;
enum {
  GRIFFIN_FLOAT32 = 1,
  GRIFFIN_FLOAT16 = 2,
  GRIFFIN_BFLOAT16 = 3,
  GRIFFIN_UINT8 = 4,
  GRIFFIN_INT32 = 5,
  GRIFFIN_INT64 = 6,
  GRIFFIN_BOOLEAN = 7  ///< One byte.
};

enum { GRIFFIN_MAX_RANK = 8 };

/// In place of a token: a row of logits that has none to draw, or an update that brings none.
enum { GRIFFIN_NO_TOKEN = -1 };

/// Describes memory that you own. An input's is never written.
typedef struct griffin_tensor {
  void* data;
  griffin_dtype dtype;
  int32_t rank;
  int64_t shape[GRIFFIN_MAX_RANK];  ///< Outermost first.
  const int64_t* strides;  ///< `rank` of them, in elements. Null is row-major with no gaps.
  griffin_device device;
} griffin_tensor;

/// Scratch memory that you lend to one call, on the device that runs it and aligned to 256 bytes.
/// Without one, the call borrows from a pool.
typedef struct griffin_workspace {
  void* data;
  int64_t size;
  griffin_device device;
} griffin_workspace;

/// A `cudaStream_t`, yours or Griffin's. Null is CUDA's default stream. A call on GPU tensors is
/// queued on it and returns at once. A call on the CPU ignores it.
typedef struct CUstream_st* griffin_stream;

/// A stream that does not wait for the default one. The CPU's is null.
griffin_status griffin_stream_create(griffin_device device, griffin_stream* stream);
griffin_status griffin_stream_free(griffin_stream stream);

/// Waits for the queued work, and fails if any of it did.
griffin_status griffin_synchronize(griffin_device device, griffin_stream stream);

/// Owns uninitialised memory, aligned to 256 bytes.
typedef struct griffin_buffer griffin_buffer;

griffin_status griffin_buffer_create(int64_t bytes, griffin_device device, griffin_buffer** buffer);
/// Page-locked host memory, which GPUs copy at the link's full rate. It needs a GPU.
griffin_status griffin_buffer_create_pinned(int64_t bytes, griffin_buffer** buffer);
griffin_status griffin_buffer_data(griffin_buffer* buffer, void** data);
/// Like every function that frees, it takes null too.
griffin_status griffin_buffer_free(griffin_buffer* buffer);

/// Between contiguous tensors of one shape and type, on any two devices.
griffin_status griffin_copy(const griffin_tensor* source, const griffin_tensor* destination,
                            griffin_stream stream);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
