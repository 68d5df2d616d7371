/// Batch secp256k1. griffin/griffin.h has the rules of every call, and griffin/ec.h the details.
///
/// An operand is a contiguous uint8 tensor with one big-endian value a row. Offsets are int64, of
/// [rows + 1]. A point has 33, 65 or 32 bytes. `out` has the width of the options' format.
///
/// A bad row or a wrong signature is no failure of the call: look at its byte of `status`.
#ifndef GRIFFIN_C_EC_H
#define GRIFFIN_C_EC_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include "griffin/c/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The byte that `status` gets for each row. A row that is not OK has a result of zero bytes.
enum {
  GRIFFIN_EC_ROW_OK = 0,
  GRIFFIN_EC_ROW_INVALID_SCALAR = 1,
  GRIFFIN_EC_ROW_INVALID_POINT = 2,
  GRIFFIN_EC_ROW_INFINITY = 3,
  GRIFFIN_EC_ROW_INVALID_SIGNATURE = 4,
  GRIFFIN_EC_ROW_HIGH_S = 5,
  GRIFFIN_EC_ROW_WRONG_SIGNATURE = 6,
  GRIFFIN_EC_ROW_INVALID_INDEX = 7,
  GRIFFIN_EC_ROW_INVALID_OFFSETS = 8
};

/// That byte in words. The text lasts as long as the process.
const char* griffin_ec_row_message(uint8_t status);

typedef int32_t griffin_ec_format;
enum { GRIFFIN_EC_COMPRESSED = 0, GRIFFIN_EC_UNCOMPRESSED = 1, GRIFFIN_EC_XONLY = 2 };

/// Which results of a call on host operands are computed again with libsecp256k1.
typedef int32_t griffin_ec_verify;
enum { GRIFFIN_EC_VERIFY_SAMPLE = 0, GRIFFIN_EC_VERIFY_NONE = 1, GRIFFIN_EC_VERIFY_ALL = 2 };

/// Precomputed multiples of G, for many variable-time calls. Threads and streams may share one.
typedef struct griffin_ec_table griffin_ec_table;

/// A call on host operands adds to it. Times are in seconds, and on a GPU they overlap.
typedef struct griffin_ec_stats {
  size_t struct_size;
  double table;
  double prepare;
  double upload;
  double compute;
  double download;
  double verify;
  double total;
  int64_t verified_rows;
  int64_t invalid_rows;
  int64_t failed_workers;  ///< Devices whose rows the others took over.
} griffin_ec_stats;

typedef struct griffin_ec_options {
  size_t struct_size;
  griffin_ec_format format;
  griffin_ec_verify verify;
  /// What computes on host operands: by default the devices of `table`, or else the CPU.
  const griffin_device* devices;
  int64_t device_count;
  /// Selects faster kernels, which may give the scalars away. Use it only for public ones.
  int32_t variable_time;
  int32_t allow_high_s;  ///< For `griffin_ec_verify_ecdsa`.
  const griffin_ec_table* table;
  int64_t window;      ///< Of a table, from 4 to 26 bits. Zero picks the fastest that fits.
  int64_t max_memory;  ///< A cap in bytes on a table plus the scratch. Zero is the free memory.
  griffin_ec_stats* stats;
} griffin_ec_options;

/// It takes the devices, `window` and `max_memory` of the options. `expected_rows` is the total
/// over all the calls that will use it. The first of those builds it, unless you have.
griffin_status griffin_ec_table_create(int64_t expected_rows, const griffin_ec_options* options,
                                       griffin_ec_table** table);
griffin_status griffin_ec_table_build(const griffin_ec_table* table);
/// Its window and size on its first device.
griffin_status griffin_ec_table_get_size(const griffin_ec_table* table, int64_t* window,
                                         int64_t* bytes);
griffin_status griffin_ec_table_free(griffin_ec_table* table);

/// The workspace of a function, such as "verify_ecdsa", for up to `rows` rows on `device`.
griffin_status griffin_ec_workspace_size(const char* operation, int64_t rows, griffin_device device,
                                         const griffin_ec_options* options, int64_t* bytes);

/// out[i] = scalars[i]·G. scalars: [rows, 32]; status: [rows].
griffin_status griffin_ec_public_keys(const griffin_tensor* scalars, const griffin_tensor* out,
                                      const griffin_tensor* status,
                                      const griffin_ec_options* options,
                                      const griffin_workspace* workspace, griffin_stream stream);

/// out[i] = scalars[i]·points[i]. Here and below, an input with no row dimension serves every row.
griffin_status griffin_ec_multiply(const griffin_tensor* points, const griffin_tensor* scalars,
                                   const griffin_tensor* out, const griffin_tensor* status,
                                   const griffin_ec_options* options,
                                   const griffin_workspace* workspace, griffin_stream stream);

/// out[i] = points[i] + scalars[i]·G.
griffin_status griffin_ec_tweak_add(const griffin_tensor* points, const griffin_tensor* scalars,
                                    const griffin_tensor* out, const griffin_tensor* status,
                                    const griffin_ec_options* options,
                                    const griffin_workspace* workspace, griffin_stream stream);

/// out[i] = the sum of the points from offsets[i] up to offsets[i + 1].
griffin_status griffin_ec_sum_points(const griffin_tensor* points, const griffin_tensor* offsets,
                                     const griffin_tensor* out, const griffin_tensor* status,
                                     const griffin_ec_options* options,
                                     const griffin_workspace* workspace, griffin_stream stream);

/// out[i] = points[i], in the options' format.
griffin_status griffin_ec_convert(const griffin_tensor* points, const griffin_tensor* out,
                                  const griffin_tensor* status, const griffin_ec_options* options,
                                  const griffin_workspace* workspace, griffin_stream stream);

/// BIP 340. signatures: [rows, 64]. messages: [rows, any length] if `offsets` is null, else
/// [bytes].
griffin_status griffin_ec_verify_schnorr(const griffin_tensor* keys, const griffin_tensor* messages,
                                         const griffin_tensor* offsets,
                                         const griffin_tensor* signatures,
                                         const griffin_tensor* status,
                                         const griffin_ec_options* options,
                                         const griffin_workspace* workspace, griffin_stream stream);

/// digests: [rows, 32]; signatures: [rows, 64].
griffin_status griffin_ec_verify_ecdsa(const griffin_tensor* keys, const griffin_tensor* digests,
                                       const griffin_tensor* signatures,
                                       const griffin_tensor* status,
                                       const griffin_ec_options* options,
                                       const griffin_workspace* workspace, griffin_stream stream);

/// out[i] = the key that signed digests[i]. signatures: [rows, 65], ending in the recovery id.
griffin_status griffin_ec_recover(const griffin_tensor* digests, const griffin_tensor* signatures,
                                  const griffin_tensor* out, const griffin_tensor* status,
                                  const griffin_ec_options* options,
                                  const griffin_workspace* workspace, griffin_stream stream);

typedef struct griffin_ec_extended_key {
  size_t struct_size;
  uint8_t chain_code[32];
  uint8_t key[33];
  uint8_t depth;
  uint8_t reserved[6];
} griffin_ec_extended_key;

/// Reads an xpub or its like, and refuses a private key.
griffin_status griffin_ec_parse_extended_key(const char* text, griffin_ec_extended_key* key);

/// BIP 32's public derivation. indices: int32 or int64 [rows]; chain_codes: [rows, 32], or null.
griffin_status griffin_ec_derive_children(
    const griffin_tensor* key, const griffin_tensor* chain_code, const griffin_tensor* indices,
    const griffin_tensor* out, const griffin_tensor* chain_codes, const griffin_tensor* status,
    const griffin_ec_options* options, const griffin_workspace* workspace, griffin_stream stream);

/// BIP 341. merkle_roots: [rows, 32], or null for BIP 86; out: [rows, 32]; parities: [rows], or
/// null.
griffin_status griffin_ec_taproot_output_keys(
    const griffin_tensor* keys, const griffin_tensor* merkle_roots, const griffin_tensor* out,
    const griffin_tensor* parities, const griffin_tensor* status, const griffin_ec_options* options,
    const griffin_workspace* workspace, griffin_stream stream);

/// BIP 352's input_hash·A for each transaction. outpoints: [rows, 36].
griffin_status griffin_ec_silent_payment_tweaks(
    const griffin_tensor* input_keys, const griffin_tensor* offsets,
    const griffin_tensor* outpoints, const griffin_tensor* out, const griffin_tensor* status,
    const griffin_ec_options* options, const griffin_workspace* workspace, griffin_stream stream);

/// What a scan found, in the order of the outputs.
typedef struct griffin_ec_payments griffin_ec_payments;

enum { GRIFFIN_EC_NO_LABEL = -1 };

typedef struct griffin_ec_payment {
  int64_t output;     ///< An index into the scan's `outputs`.
  int64_t label;      ///< One of the scan's `labels`, or GRIFFIN_EC_NO_LABEL.
  uint8_t tweak[32];  ///< Added to the private spend key modulo n, it gives the output's.
} griffin_ec_payment;

/// BIP 352. outputs: [values, 32]; scan_key: [32], private; spend_key: [33 or 65], public.
/// It waits for its result, on a GPU too.
griffin_status griffin_ec_scan_silent_payments(
    const griffin_tensor* tweaks, const griffin_tensor* outputs, const griffin_tensor* offsets,
    const griffin_tensor* scan_key, const griffin_tensor* spend_key, const uint32_t* labels,
    int64_t label_count, const griffin_tensor* status, const griffin_ec_options* options,
    griffin_stream stream, griffin_ec_payments** payments);
/// The array is the handle's.
griffin_status griffin_ec_payments_get(const griffin_ec_payments* payments,
                                       const griffin_ec_payment** found, int64_t* count);
/// It wipes the tweaks.
griffin_status griffin_ec_payments_free(griffin_ec_payments* payments);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
