/// Batch arithmetic on secp256k1, and the jobs that wallets and indexers make of it.
///
/// Every operand is a contiguous uint8 tensor with one big-endian value a row, at any alignment.
/// A bad row fails alone: its result is all zero bytes, and its status says why.
///
/// Where a row is a group of values, `offsets` is an int64 tensor of [rows + 1] that runs from 0 to
/// the number of values. Row i has those from offsets[i] up to offsets[i + 1].
///
/// With operands on a GPU, a call is queued on `stream` and returns at once. With operands on the
/// host it returns when the results are there, whichever device computed them.
///
/// By default no branch and no memory address depends on a secret. SECURITY.md has the promise.
#pragma once

#include "griffin/ec/extended_key.h"
#include "griffin/ec/points.h"
#include "griffin/ec/signatures.h"
#include "griffin/ec/types.h"
#include "griffin/ec/wallet.h"
