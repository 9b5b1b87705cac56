/* Targets for the readers of containers and of tensors. */
#include "formats/npy.h"
#include "formats/safetensors.h"
#include "formats/sniff.h"
#include "formats/tensor_file.h"
#include "formats/zip.h"
#include "fuzz.h"

/* Weights are used where they lie, and variables are copied. */
static wk_storage_kind storage_kind(const wk_blob *input) {
  return input->size % 2 ? WK_STORAGE_WEIGHT : WK_STORAGE_VARIABLE;
}

static void use(wk_box value) {
  WK_FUZZ_REQUIRE(wk_box_ok(value) != wk_failed());
  wk_fuzz_touch(value);
  wk_fuzz_forgive();
}

void wk_fuzz_zip_file(wk_blob *input) {
  use(wk_tensor_file_read(input, storage_kind(input)));
  wk_zip *zip = wk_zip_open(input);
  if (!zip) return;
  for (int i = 0; i < zip->count; i++) {
    WK_FUZZ_REQUIRE(wk_zip_find(zip, zip->members[i].name));
    wk_scope scope = wk_scope_begin();
    wk_blob *content = wk_zip_read(zip, &zip->members[i]);
    WK_FUZZ_REQUIRE(content ? content->size == zip->members[i].size : wk_failed());
    wk_fuzz_forgive();
    wk_scope_end(scope, NULL);
  }
}

/* The input is the data.pkl of a checkpoint with a few storages. */
void wk_fuzz_pickle(wk_blob *input) {
  static const char elements[96];
  wk_fuzz_zip zip = {0};
  wk_fuzz_zip_add(&zip, "saved/data.pkl", input->data, input->size);
  wk_fuzz_zip_add(&zip, "saved/data/0", elements, sizeof elements);
  wk_fuzz_zip_add(&zip, "saved/data/1", elements, 33);
  wk_fuzz_zip_add(&zip, "saved/data/2", elements, 0);
  use(wk_tensor_file_read(wk_fuzz_zip_finish(&zip), storage_kind(input)));
}

void wk_fuzz_npy(wk_blob *input) { use(wk_box_tensor(wk_npy_read(input, storage_kind(input)))); }

void wk_fuzz_safetensors(wk_blob *input) { use(wk_safetensors_read(input, storage_kind(input))); }
