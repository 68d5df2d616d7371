/// Griffin for C99, and for every language that calls C. Link with `pkg-config --libs griffin`.
///
/// A function does what the C++ one of the same name does, whose header has its shapes and rules.
/// docs/c.md has what is particular to C. In short:
///
/// - Every call returns a status. After a failure, `griffin_last_error` says why.
/// - A pointer may be null only where its comment says so, and for `options` and `workspace`.
/// - A struct that starts with `struct_size` may grow. Zero it, and set that to its `sizeof`. In
///   options, zero is the default of every field.
/// - Nothing that you pass is kept after the call, but for the memory that queued GPU work uses.
#ifndef GRIFFIN_GRIFFIN_H
#define GRIFFIN_GRIFFIN_H

#include "griffin/c/ec.h"
#include "griffin/c/models.h"
#include "griffin/c/nn.h"
#include "griffin/c/runtime.h"

#endif
