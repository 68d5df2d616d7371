// Preloaded into the program, it makes libsecp256k1's first result wrong, so that one check fails.
#include <dlfcn.h>
#include <secp256k1.h>

#include <atomic>

// NOLINTNEXTLINE(readability-identifier-naming): it takes the place of libsecp256k1's.
int secp256k1_ec_pubkey_serialize(const secp256k1_context* ctx, unsigned char* output,
                                  size_t* outputlen, const secp256k1_pubkey* pubkey,
                                  unsigned int flags) {
  static std::atomic_flag has_failed;
  const auto real =
      reinterpret_cast<decltype(&secp256k1_ec_pubkey_serialize)>(dlsym(RTLD_NEXT, __func__));
  const int result = real(ctx, output, outputlen, pubkey, flags);
  if (!has_failed.test_and_set()) output[1] ^= 1;
  return result;
}
