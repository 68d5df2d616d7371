/// libsecp256k1, of which the operations make their oracles.
#pragma once

#include <secp256k1.h>

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>

#include "ec/math/sha2.h"
#include "ec/ops/groups.h"

namespace griffin::ec::reference {

/// Room for a point in any format.
using Encoded = std::array<std::uint8_t, point_size(Format::uncompressed)>;
using Digest = std::array<std::uint8_t, kScalarSize>;

const secp256k1_context* context();

/// Whether `bytes` spell a point of the curve.
bool parse(const std::uint8_t* bytes, Format format, secp256k1_pubkey& point);

/// The point with the same x and an even y, uncompressed, or else zeros.
Encoded even_point(const std::uint8_t* bytes, Format format);

/// Writes a public point, or zeros unless `status` is ok. Returns `status`.
Status write(Status status, const secp256k1_pubkey& point, Format format, std::uint8_t* out);

/// Adds `given` to the uncompressed `sum`, or with `alone` replaces it, in constant time. Returns
/// whether that is infinite.
bool add_given(const secp256k1_pubkey& given, bool alone, Encoded& sum);

/// BIP 340's, of the parts in a row.
Digest tagged_hash(std::string_view tag, std::initializer_list<ByteSpan> parts);

void sum(const Summation& job);

/// Computes every row on this thread, in time that does not depend on valid scalars. It leaves
/// copies of them on the stack, so call it through `for_each_row`.
void multiply(const Multiplication& job);

/// Shares the rows among the CPU's threads, checks for interrupts, and wipes each thread's stack.
void for_each_row(core::Range rows, const std::function<void(std::int64_t)>& visit);

}  // namespace griffin::ec::reference
