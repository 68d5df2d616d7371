/// SiLU, variance and a fused MLP for Enflame's GCU. They have been checked on a host model only,
/// and have never run on a GCU: see docs/gcu.md.
///
/// Pointers are to device memory, and an output overlaps no input. A call queues a kernel and
/// returns; topsGetLastError tells whether that worked. A negative size, a null pointer or a matrix
/// of 2^31 elements throws griffin::Error first.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): these are the names that GCU programs expect.

/// out[i] = inp[i] / (1 + exp(-inp[i]))
void GCU_SILU(float* __restrict inp, float* __restrict out, int n);

/// Writes one float: the variance with divisor n - 1, or 0 if n <= 1.
void GCU_VAR(float* __restrict inp, float* __restrict out, int n);

/// output = (silu(input·gate) * (input·up))·down, all row-major. gate and up are [hidden,
/// intermediate], down is [intermediate, hidden], and input and output are [seq_len, hidden].
void GCU_MLP(float* __restrict gate, float* __restrict up, float* __restrict down,
             float* __restrict input, float* __restrict output, int seq_len, int hidden,
             int intermediate);

// NOLINTEND(readability-identifier-naming)
