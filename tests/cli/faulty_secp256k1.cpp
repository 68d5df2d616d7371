// Preloaded into the program, it makes libsecp256k1's first result wrong, so that one check fails.
#include <dlfcn.h>
#include <secp256k1_ecdh.h>

#include <atomic>

// NOLINTNEXTLINE(readability-identifier-naming): it takes the place of libsecp256k1's.
int secp256k1_ecdh(const secp256k1_context* ctx, unsigned char* output,
                   const secp256k1_pubkey* pubkey, const unsigned char* seckey,
                   secp256k1_ecdh_hash_function hashfp, void* data) {
  static std::atomic_flag has_failed;
  const auto real = reinterpret_cast<decltype(&secp256k1_ecdh)>(dlsym(RTLD_NEXT, __func__));
  const int result = real(ctx, output, pubkey, seckey, hashfp, data);
  if (!has_failed.test_and_set()) output[1] ^= 1;
  return result;
}
