/// The host model's stand-in for TopsCC's device header: transfers and vectors, of floats alone.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): kernels call expf unqualified.

// NOLINTBEGIN(readability-identifier-naming): the names are Enflame's.

struct tops_dte_ctx_t {
  tops_dte_ctx_t() = default;
  tops_dte_ctx_t(const tops_dte_ctx_t&) = delete;
  void init();
  void destroy();
};

struct vfloat {
  float lanes[32];
};

namespace tops {

enum AddressSpace { Global, Shared, Private };

class dte_scope {
 public:
  explicit dte_scope(tops_dte_ctx_t& context) : context_(context) { context_.init(); }
  dte_scope(const dte_scope&) = delete;
  ~dte_scope() { context_.destroy(); }

 private:
  tops_dte_ctx_t& context_;
};

struct event {
  long id = 0;
};

/// One dimension is held as a single row.
struct mdspan {
  mdspan(AddressSpace space, float* data, const int (&shape)[1])
      : space(space), data(data), rows(1), columns(shape[0]) {}
  mdspan(AddressSpace space, float* data, const int (&shape)[2])
      : space(space), data(data), rows(shape[0]), columns(shape[1]) {}

  AddressSpace space;
  float* data;
  long rows;
  long columns;
};

// NOLINTEND(readability-identifier-naming)

using Offsets = const int (&)[2];

event memcpy_async(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from);
event slice_async(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets);
event deslice_async(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets);
void wait(event transfer);

void memcpy(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from);
void slice(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets);
void deslice(tops_dte_ctx_t& context, const mdspan& to, const mdspan& from, Offsets offsets);

/// The model's own: fails unless a vector at `address` is aligned and in the thread's L1.
void check_vector_access(const float* address);

template <typename Vector>
int vlength() {
  return sizeof(Vector) / sizeof(float);
}

template <typename Vector>
Vector vload(float* address) {
  check_vector_access(address);
  Vector result;
  __builtin_memcpy(&result, address, sizeof result);
  return result;
}

template <typename Vector>
void vstore(const Vector& value, float* address) {
  check_vector_access(address);
  __builtin_memcpy(address, &value, sizeof value);
}

template <typename Vector>
Vector vbroadcast(float value) {
  Vector result;
  for (float& lane : result.lanes) lane = value;
  return result;
}

template <typename Vector>
Vector vzero() {
  return {};
}

template <typename Vector>
Vector vadd(Vector left, const Vector& right) {
  for (int lane = 0; lane < vlength<Vector>(); ++lane) left.lanes[lane] += right.lanes[lane];
  return left;
}

template <typename Vector>
Vector vmul(Vector left, const Vector& right) {
  for (int lane = 0; lane < vlength<Vector>(); ++lane) left.lanes[lane] *= right.lanes[lane];
  return left;
}

template <typename Vector>
Vector vsigmoid(Vector value) {
  for (float& lane : value.lanes) lane = 1 / (1 + expf(-lane));
  return value;
}

}  // namespace tops
