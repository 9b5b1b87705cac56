/* Hands an archive's code to a package, and then its pickles, whose objects the package makes. */
#include "formats/torchscript.h"

#include "base/error.h"
#include "formats/bytes.h"
#include "formats/torch_save.h"

/* PyTorch 1.5 wrote the first that has this layout. Each later one changed some operator. */
enum { OLDEST_VERSION = 2, NEWEST_VERSION = 10 };

typedef struct classes {
  wk_torch_classes hooks;
  wk_package *package;
} classes;

static wk_box restore(wk_torch_classes *hooks, const char *name, wk_box state) {
  return wk_package_restore(((classes *)hooks)->package, name, state);
}

static wk_package *new_package(const wk_zip *zip) {
  const wk_blob *text =
      wk_zip_read_named(zip, wk_zip_find(zip, ".data/version") ? ".data/version" : "version");
  if (!text) return NULL;
  int version = 0;
  for (size_t i = 0; i < text->size && i < 4 && text->data[i] >= '0' && text->data[i] <= '9'; i++)
    version = version * 10 + (text->data[i] - '0');
  if (version >= OLDEST_VERSION && version <= NEWEST_VERSION) return wk_package_new(version);
  return wk_fail_null(WK_ERR_UNSUPPORTED,
                      "it has version %d of TorchScript's format, and Wick reads %d to %d", version,
                      OLDEST_VERSION, NEWEST_VERSION);
}

static bool add_code(wk_package *package, const wk_zip *zip) {
  for (int i = 0; i < zip->count && !wk_failed(); i++) {
    const char *name = zip->members[i].name;
    if (!wk_after_prefix(name, "code/") || !wk_ends_with(name, ".py")) continue;
    wk_scope scope = wk_scope_begin();
    const wk_blob *text = wk_zip_read(zip, &zip->members[i]);
    if (text) wk_package_add_file(package, name, (const char *)text->data, text->size);
    wk_scope_end(scope, NULL);
  }
  return !wk_failed();
}

static wk_entry *read_entry(const wk_zip *zip, const char *method) {
  classes own = {{restore}, new_package(zip)};
  if (!own.package || !add_code(own.package, zip) ||
      !wk_package_set_constants(own.package, wk_torch_pickle_read(zip, "constants", &own.hooks)))
    return NULL;
  return wk_package_enter(own.package, wk_torch_pickle_read(zip, "data", &own.hooks), method);
}

/* The verifier blames Wick for a graph whose types clash, but here the archive declares them. */
static void blame_the_archive(void) {
  const char *pending;
  char message[WK_ERROR_CAPACITY];
  wk_error_take(&pending);
  memcpy(message, pending, strlen(pending) + 1);
  wk_fail(WK_ERR_FORMAT, "its values do not have the types that it declares: %s", message);
}

wk_entry *wk_torchscript_read(const wk_zip *zip, const char *method) {
  if (!zip || wk_failed()) return NULL;
  wk_scope scope = wk_scope_begin();
  wk_entry *entry = wk_scope_end(scope, read_entry(zip, method));
  if (wk_error_status() == WK_ERR_INTERNAL) blame_the_archive();
  return entry;
}
