// BIP 32's CKDpub: I = HMAC-SHA512(chain code, key ‖ index). The child is key + I_L·G, and its
// chain code is I_R. Children of one parent share the HMAC's padded key, which halves the hashing.
#include "ec/math/sha2.h"
#include "ec/ops/operations.h"
#include "ec/ops/reference.h"
#include "ec/ops/row_step.h"
#include "griffin/ec/wallet.h"

namespace griffin::ec {
namespace {

struct Indices {
  InputColumn column;
  std::int64_t width;

  GRIFFIN_HOST_DEVICE std::int64_t operator[](std::int64_t row) const {
    if (width == sizeof(std::int32_t)) return *reinterpret_cast<const std::int32_t*>(column[row]);
    return *reinterpret_cast<const std::int64_t*>(column[row]);
  }

  [[nodiscard]] GRIFFIN_HOST_DEVICE bool is_valid(std::int64_t row) const {
    return (*this)[row] >> 31 == 0;
  }
};

struct KeyHmac {
  const std::uint8_t* chain_code;
  HmacSha512* hmac;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t /*row*/) const {
    *hmac = HmacSha512(load_big_endian(chain_code));
  }
};

struct HashChildren {
  InputColumn keys;
  Format format;
  InputColumn chain_codes;
  const HmacSha512* shared_hmac;  ///< Null unless there is one chain code.
  Indices indices;
  std::uint8_t* scalars;
  std::uint8_t* child_chain_codes;  ///< Null if they are not wanted.

  static constexpr int kMessageSize = 37;

  [[nodiscard]] GRIFFIN_HOST_DEVICE Sha512::Block message(std::int64_t row) const {
    const std::uint8_t* const key = keys[row];
    const Uint256 x = load_big_endian(key + 1);
    std::uint64_t carried = format == Format::compressed ? key[0] : kEvenPrefix | (key[64] & 1);
    Sha512::Block block{};
    GRIFFIN_UNROLL
    for (int i = 0; i < 4; ++i) {
      block[i] = carried << 56 | HmacSha512::quarter(x, i) >> 8;
      carried = HmacSha512::quarter(x, i);
    }
    block[4] = carried << 56 | std::uint64_t{static_cast<Word>(indices[row])} << 24 | 0x80 << 16;
    return block;
  }

  GRIFFIN_HOST_DEVICE void store(std::int64_t row, const std::array<Uint256, 2>& halves) const {
    // n is no tweak, so the multiplication clears that row.
    store_big_endian(scalars + row * kScalarSize,
                     select(indices.is_valid(row), halves[0], group_order()));
    if (child_chain_codes != nullptr)
      store_big_endian(child_chain_codes + row * kHashSize, halves[1]);
  }

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    const Sha512::Block block = message(row);
    const HmacSha512 hmac =
        shared_hmac != nullptr ? *shared_hmac : HmacSha512(load_big_endian(chain_codes[row]));
    store(row, hmac(block, kMessageSize));
  }
};

void hash_in_lanes(const HashChildren& hash, std::int64_t rows) {
  constexpr int kLanes = HmacSha512::kTogether;
  const auto hash_run = [&](std::int64_t run) {
    const std::int64_t first = run * kLanes;
    const std::int64_t count = std::min<std::int64_t>(kLanes, rows - first);
    HmacSha512::Together<Uint256> keys{};
    HmacSha512::Together<Sha512::Block> blocks{};
    for (int i = 0; i < count; ++i) {
      keys[i] = load_big_endian(hash.chain_codes[first + i]);
      blocks[i] = hash.message(first + i);
    }
    const auto halves = HmacSha512::together(hash.shared_hmac, keys, blocks, hash.kMessageSize);
    for (int i = 0; i < count; ++i) hash.store(first + i, halves[i]);
  };
  run_row_step_on_cpu(core::ceil_div(rows, kLanes), hash_run, /*least_share=*/128);
}

struct SettleChildren {
  Indices indices;
  Status* status;
  std::uint8_t* child_chain_codes;

  GRIFFIN_HOST_DEVICE void operator()(std::int64_t row) const {
    if (status[row] == Status::ok) return;
    if (status[row] != Status::invalid_point && !indices.is_valid(row)) {
      status[row] = Status::invalid_index;
    }
    if (child_chain_codes != nullptr) store_big_endian(child_chain_codes + row * kHashSize, {});
  }
};

struct DeriveChildren {
  using Type = ColumnSpec::Type;
  using Role = ColumnSpec::Role;

  static constexpr std::string_view kName = "derive_children";
  enum Index : std::uint8_t { key, chain_code, indices, out, chain_codes, status, scalars, hmac };
  static constexpr std::array kColumns{
      ColumnSpec{"key", Type::point, Role::broadcast},
      ColumnSpec{"chain_code", Type::bytes, Role::broadcast, !kSecret, kHashSize},
      ColumnSpec{"indices", Type::integer, Role::broadcast},
      ColumnSpec{"out", Type::point, Role::output},
      ColumnSpec{"chain_codes", Type::bytes, Role::output, !kSecret, kHashSize},
      ColumnSpec{"status", Type::status, Role::output},
      ColumnSpec{"scalars", Type::scalar, Role::temporary},
      ColumnSpec{"hmac", Type::bytes, Role::shared_temporary, !kSecret, sizeof(HmacSha512)}};
  static constexpr std::array kForms{Form::fixed_base_add};

  static HashChildren hashes(const Job& job, const HmacSha512* shared_hmac) {
    return {job.input(key),
            job.format(key),
            job.input(chain_code),
            shared_hmac,
            {job.input(indices), job.list[indices].width},
            job.output(scalars),
            job.output(chain_codes)};
  }

  static Multiplication product(const Job& job) {
    return job.with_points(Form::fixed_base_add, key, scalars, out, status);
  }

  static void steps(const Job& job, const Context& context) {
    HmacSha512* shared_hmac = nullptr;
    if (job.input(chain_code).is_shared()) {
      shared_hmac = reinterpret_cast<HmacSha512*>(job.output(hmac));
      run_row_step(context, 1, KeyHmac{job.input(chain_code).data, shared_hmac});
    }
    const HashChildren hash = hashes(job, shared_hmac);
    if (context.device().is_cpu() && job.rows > 1) {
      hash_in_lanes(hash, job.rows);
    } else {
      run_row_step(context, job.rows, hash);
    }
    context.multiply(product(job));
    run_row_step(context, job.rows,
                 SettleChildren{hash.indices, job.statuses(status), hash.child_chain_codes});
  }

  /// libsecp256k1 has no SHA-512, so the hash is Griffin's own, on the host.
  static void oracle(const Job& operands) {
    reference::Digest scalar;
    Job job = operands;
    job.list.push_back({.data = scalar.data(), .width = kScalarSize});
    const HashChildren hash = hashes(job, nullptr);
    hash(0);
    reference::multiply(product(job));
    SettleChildren{hash.indices, job.statuses(status), hash.child_chain_codes}(0);
  }
};

}  // namespace

constinit const Operation kDeriveChildren = make_operation<DeriveChildren>();

}  // namespace griffin::ec
