/* Checksumming an archive together. Its stored members, end to end, are cut into equal shares, so
 * the ranks have equal work even if one member is most of the file.
 *
 * CRC-32 is linear: that of a member is the exclusive or of those of its pieces, each multiplied by
 * x to the power of the number of bits that follow it, modulo the CRC's polynomial. */
#include "base/pool.h"
#include "dist/programs.h"
#include "formats/zip.h"

/* In the CRC's order of bits, where the highest is the constant term. */
static const uint32_t polynomial = 0xedb88320, one = 0x80000000;

static uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (uint32_t bit = one; bit; bit >>= 1) {
    if (a & bit) product ^= b;
    b = (b >> 1) ^ (b & 1 ? polynomial : 0);
  }
  return product;
}

static uint32_t advance(uint32_t checksum, uint64_t bytes) {
  for (uint32_t power = one >> 8; bytes; bytes >>= 1, power = multiply(power, power))
    if (bytes & 1) checksum = multiply(checksum, power);
  return checksum;
}

/* The others are checked as they are inflated, or have no checksum. */
static bool is_shared(const wk_zip *zip, const wk_zip_member *member) {
  return wk_zip_is_stored(member) && zip->has_checksums;
}

static wk_blob *content_to_check(const wk_zip *zip, const wk_zip_member *member) {
  return is_shared(zip, member) ? wk_zip_read_unchecked(zip, member) : NULL;
}

/* This rank's term of each member's checksum. */
static wk_tensor *checksum_share(const wk_zip *zip, const wk_group *sharers) {
  wk_tensor *terms = wk_tensor_host(WK_INT64, WK_SHAPE(zip->count));
  int64_t total = 0;
  for (int i = 0; i < zip->count && !wk_failed(); i++) {
    const wk_blob *content = content_to_check(zip, &zip->members[i]);
    if (content) total += (int64_t)content->size;
  }
  int64_t first = wk_run_start(total, sharers->size, sharers->rank);
  int64_t end = wk_run_start(total, sharers->size, sharers->rank + 1), at = 0;
  for (int i = 0; i < zip->count && !wk_failed(); i++) {
    wk_blob *content = content_to_check(zip, &zip->members[i]);
    int64_t size = content ? (int64_t)content->size : 0;
    int64_t from = wk_max(first - at, 0), to = wk_min(end - at, size);
    const wk_blob *piece =
        from < to ? wk_blob_slice(content, (uint64_t)from, (uint64_t)(to - from)) : NULL;
    ((int64_t *)wk_tensor_address(terms))[i] =
        piece ? advance(wk_zip_checksum(piece), (uint64_t)(size - to)) : 0;
    at += size;
  }
  return wk_failed() ? NULL : terms;
}

static bool verify_together(wk_group *sharers, wk_blob *file, const char *path) {
  const wk_zip *zip = wk_zip_open(file);
  wk_tensor *terms = zip ? checksum_share(zip, sharers) : NULL;
  if (!terms) return wk_error_prefix("%s", path);
  const int64_t *found = wk_tensor_array(wk_group_all_reduce(sharers, terms, WK_GROUP_BXOR)).data;
  for (int i = 0; i < zip->count && !wk_failed(); i++)
    if (is_shared(zip, &zip->members[i]) && !wk_zip_check(&zip->members[i], (uint32_t)found[i]))
      return wk_error_prefix("%s: member %s", path, zip->members[i].name);
  return file->verified = !wk_failed();
}

/* The first rank that has the same file; -1 if this one has nothing to share. */
static int find_color(wk_group *group, const wk_blob *file) {
  int64_t own = !wk_failed() && wk_zip_has_signature(file) ? (int64_t)file->identity : 0;
  wk_tensor *mine = wk_tensor_literal(WK_INT64, WK_SHAPE(1), &own);
  const int64_t *all = wk_tensor_array(wk_group_all_gather(group, mine, 0, NULL)).data;
  for (int rank = 0; all && own != 0 && rank < group->size; rank++)
    if (all[rank] == own) return rank;
  return -1;
}

/* Copies on the nodes' own disks could each be damaged in its own way, so a rank vouches only for
 * the very file that it has read. */
bool wk_group_verify_archive(wk_group *group, wk_blob *file, const char *path) {
  wk_scope scope = wk_scope_begin();
  wk_group *sharers = NULL;
  int color = find_color(group, file);
  wk_status status = wk_group_split(group, color, 0, &sharers);
  if (status == WK_OK) {
    if (sharers) verify_together(sharers, file, path);
    wk_group_conclude(group);
    status = wk_error_take(NULL);
  }
  wk_group_free(sharers);
  wk_scope_end(scope, NULL);
  wk_error_restore(status);
  return status == WK_OK;
}
