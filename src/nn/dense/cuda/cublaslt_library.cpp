#include "nn/dense/cuda/cublaslt_library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "core/cuda/runtime.h"
#include "core/fail.h"
#include "core/log.h"
#include "griffin/error.h"

namespace griffin::nn::cuda {
namespace {

/// The folder of the program or Python module that Griffin is linked into.
std::string own_folder() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<const void*>(&own_folder), &self) == 0) return {};
  const std::string path = self.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

void append_matches(const std::string& pattern, std::vector<std::string>& paths) {
  glob_t matches{};
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
    paths.insert(paths.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  }
  globfree(&matches);
}

std::vector<std::string> places_to_look(const std::string& file) {
  std::vector<std::string> paths{file};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* toolkit = secure_getenv(variable)) {
      paths.push_back(fmt::format("{}/lib64/{}", toolkit, file));
    }
  }
  paths.push_back(fmt::format("{}/{}", GRIFFIN_CUDA_LIBRARY_DIR, file));
  paths.push_back("/usr/local/cuda/lib64/" + file);

  const std::string in_wheel = fmt::format("nvidia/cu{}/lib/{}", CUBLAS_VER_MAJOR, file);
  if (const std::string folder = own_folder(); folder.starts_with('/')) {
    paths.push_back(folder + "../" + in_wheel);
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* prefix = secure_getenv(variable)) {
      append_matches(fmt::format("{}/lib/python3*/site-packages/{}", prefix, in_wheel), paths);
    }
  }
  return paths;
}

void* open_library(std::string_view operation) {
  const std::string file = fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR);
  for (const std::string& path : places_to_look(file)) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      core::log_debug(operation, "loaded {}", path);
      return library;
    }
    core::log_debug(operation, "{}", dlerror());
  }
  core::fail(operation,
             "this call needs {}, which was not found. Set CUDA_HOME to a CUDA {} toolkit, or run "
             "`pip install nvidia-cublas` in the active environment",
             file, CUBLAS_VER_MAJOR);
}

CublasLibrary load(std::string_view operation) {
  void* library = open_library(operation);
  const auto find = [&](const char* name) {
    void* function = dlsym(library, name);
    if (function == nullptr) core::fail(operation, "cuBLASLt has no function {}", name);
    return function;
  };
  CublasLibrary functions;
#define GRIFFIN_FIND(name) functions.name = reinterpret_cast<decltype(functions.name)>(find(#name));
  GRIFFIN_CUBLASLT_FUNCTIONS(GRIFFIN_FIND)
#undef GRIFFIN_FIND
  return functions;
}

}  // namespace

void CublasLibrary::check(std::string_view operation, std::string_view action,
                          cublasStatus_t status) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  core::fail(operation, "{} failed: {}", action, cublasLtGetStatusString(status));
}

cublasLtHandle_t CublasLibrary::handle(std::string_view operation) const {
  static std::mutex mutex;
  static std::map<int, cublasLtHandle_t> handles;
  int device = 0;
  GRIFFIN_CUDA_CHECK(operation, cudaGetDevice(&device));
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[device];
  if (handle != nullptr) return handle;

  // The first call may come during a graph capture, which forbids this unless relaxed.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  GRIFFIN_CUDA_CHECK(operation, cudaThreadExchangeStreamCaptureMode(&mode));
  cublasLtHandle_t created = nullptr;
  const cublasStatus_t status = cublasLtCreate(&created);
  GRIFFIN_CUDA_CHECK(operation, cudaThreadExchangeStreamCaptureMode(&mode));
  check(operation, "cublasLtCreate", status);
  return handle = created;
}

const CublasLibrary& cublaslt(std::string_view operation) {
  static const CublasLibrary library = load(operation);
  return library;
}

bool cublaslt_is_present(std::string_view operation) {
  static const bool found = [&] {
    try {
      cublaslt(operation);
      return true;
    } catch (const Error&) {
      return false;
    }
  }();
  return found;
}

}  // namespace griffin::nn::cuda
