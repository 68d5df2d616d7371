// Prints the public keys of the private keys 1, 2 and 3, on the device that is named or the best.
//   cc public_keys.c -o public_keys $(pkg-config --cflags --libs griffin)
#include <griffin/griffin.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 3 };

static void check(griffin_status status) {
  if (status == GRIFFIN_OK) return;
  fprintf(stderr, "%s\n", griffin_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  uint8_t scalars[ROWS][32] = {{[31] = 1}, {[31] = 2}, {[31] = 3}};  // Big-endian.
  uint8_t keys[ROWS][33];
  uint8_t statuses[ROWS];

  griffin_device device;
  check(griffin_device_parse(argc > 1 ? argv[1] : "auto", &device));

  griffin_tensor in = {.data = scalars, .dtype = GRIFFIN_UINT8, .rank = 2, .shape = {ROWS, 32}};
  griffin_tensor out = {.data = keys, .dtype = GRIFFIN_UINT8, .rank = 2, .shape = {ROWS, 33}};
  griffin_tensor status = {.data = statuses, .dtype = GRIFFIN_UINT8, .rank = 1, .shape = {ROWS}};
  griffin_ec_options options = {
      .struct_size = sizeof options, .devices = &device, .device_count = 1};
  check(griffin_ec_public_keys(&in, &out, &status, &options, /*workspace=*/NULL, /*stream=*/NULL));

  for (int row = 0; row < ROWS; ++row) {
    if (statuses[row] != GRIFFIN_EC_ROW_OK) {
      fprintf(stderr, "key %d: %s\n", row + 1, griffin_ec_row_message(statuses[row]));
      return 1;
    }
    for (int i = 0; i < 33; ++i) printf("%02x", keys[row][i]);
    printf("\n");
  }
  return 0;
}
