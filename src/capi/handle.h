/// What an opaque pointer of the C API points to.
#pragma once

#include <utility>

namespace griffin::capi {

/// Most languages declare every handle as a plain pointer, so each says what it is.
struct AnyHandle {
  const void* kind;
};

template <class Object>
struct Handle : AnyHandle {
  static inline char identity = 0;  ///< Only its address matters. A linker may merge constants.

  template <class... Args>
  explicit Handle(Args&&... args) : AnyHandle{&identity}, object(std::forward<Args>(args)...) {}

  Object object;
};

template <class Object, class Opaque, class... Args>
void make_handle(Opaque*& result, Args&&... args) {
  AnyHandle* const handle = new Handle<Object>(std::forward<Args>(args)...);
  result = reinterpret_cast<Opaque*>(handle);
}

}  // namespace griffin::capi
