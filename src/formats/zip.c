/* The layout is that of PKWARE's APPNOTE. Sizes come from the central directory, since PyTorch
 * leaves those of the local headers at zero. */
#include "formats/zip.h"

#include <libdeflate.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/bytes.h"

enum {
  LOCAL_SIGNATURE = 0x04034b50,
  ENTRY_SIGNATURE = 0x02014b50,
  END_SIGNATURE = 0x06054b50,
  END64_SIGNATURE = 0x06064b50,
  LOCATOR_SIGNATURE = 0x07064b50,
};
/* The fixed part of each record. */
enum { LOCAL_SIZE = 30, ENTRY_SIZE = 46, END_SIZE = 22, END64_SIZE = 56, LOCATOR_SIZE = 20 };
enum { STORED = 0, DEFLATED = 8 };
enum { MADE_ON_WINDOWS = 0, MADE_ON_UNIX = 3 };
enum { FLAG_ENCRYPTED = 1 << 0, FLAG_UTF8 = 1 << 11 };
enum { ZIP64_FIELD = 1, ZIP64_VERSION = 45, FIRST_DATE = 0x21, FILE_MODE = 0100644 };
enum { BEST_DEFLATE_RATIO = 1032, LONGEST_NAME = 1024 };

typedef struct directory {
  uint64_t offset, size, count;
} directory;

bool wk_zip_has_signature(const wk_blob *blob) {
  return wk_blob_starts_with(blob, "PK\3\4") || wk_blob_starts_with(blob, "PK\5\6");
}

static bool has_record(const wk_blob *blob, uint64_t offset, uint32_t signature, size_t size) {
  return offset <= blob->size && size <= blob->size - offset &&
         wk_field_read(blob->data + offset, 4) == signature;
}

/* An end record counts only if its directory ends where it begins. That rules out the end of a zip
 * that is itself a member, which is what a search finds in an archive that was cut off. */
static bool read_end_record(const wk_blob *blob, uint64_t at, directory *found) {
  if (!has_record(blob, at, END_SIGNATURE, END_SIZE)) return false;
  const uint8_t *end = blob->data + at;
  *found = (directory){.count = wk_field_read(end + 10, 2),
                       .size = wk_field_read(end + 12, 4),
                       .offset = wk_field_read(end + 16, 4)};
  if (at >= LOCATOR_SIZE && has_record(blob, at - LOCATOR_SIZE, LOCATOR_SIGNATURE, LOCATOR_SIZE)) {
    at = wk_field_read(end - LOCATOR_SIZE + 8, 8);
    if (!has_record(blob, at, END64_SIGNATURE, END64_SIZE)) return false;
    end = blob->data + at;
    *found = (directory){.count = wk_field_read(end + 32, 8),
                         .size = wk_field_read(end + 40, 8),
                         .offset = wk_field_read(end + 48, 8)};
  }
  return found->offset <= at && found->size == at - found->offset &&
         found->count <= found->size / ENTRY_SIZE && found->count <= INT32_MAX;
}

static bool find_directory(const wk_blob *blob, directory *found) {
  /* A comment may follow the end record. */
  for (size_t back = END_SIZE; back <= blob->size && back <= END_SIZE + UINT16_MAX; back++)
    if (read_end_record(blob, blob->size - back, found)) return true;
  return wk_fail(WK_ERR_FORMAT, "the archive is cut off or damaged: it has no zip directory");
}

/* The zip64 field holds, in this order, just those numbers that overflowed 32 bits. */
static bool read_wide_sizes(wk_zip_member *member, const uint8_t *extra, const uint8_t *end) {
  while (end - extra >= 4) {
    size_t size = wk_field_read(extra + 2, 2);
    bool is_zip64 = wk_field_read(extra, 2) == ZIP64_FIELD;
    extra += 4;
    if (size > (size_t)(end - extra)) return false;
    uint64_t *numbers[] = {&member->size, &member->stored_size, &member->header_offset};
    for (size_t i = 0, used = 0; is_zip64 && i < WK_COUNT(numbers); i++) {
      if (*numbers[i] != UINT32_MAX) continue;
      if (used + 8 > size) return false;
      *numbers[i] = wk_field_read(extra + used, 8);
      used += 8;
    }
    extra += size;
  }
  return true;
}

static bool fail_on_directory(void) {
  return wk_fail(WK_ERR_FORMAT, "the archive is damaged: its zip directory is not valid");
}

/* Folders, and what macOS and Windows add to one. */
static bool is_clutter(const char *name) {
  const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
  return !*last || wk_after_prefix(name, "__MACOSX/") ||
         wk_words_contain(".DS_Store Thumbs.db desktop.ini", last);
}

/* PowerShell 5 separates folders with backslashes. */
static const char *read_name(wk_zip *zip, const uint8_t *entry, size_t size) {
  char *name = wk_arena_strndup(&zip->arena, (const char *)entry + ENTRY_SIZE, size);
  if (name && entry[5] == MADE_ON_WINDOWS && !strchr(name, '/'))
    for (char *at = name; (at = strchr(at, '\\'));) *at = '/';
  return name;
}

static bool read_entries(wk_zip *zip, directory list) {
  const uint8_t *at = zip->blob->data + list.offset, *end = at + list.size;
  for (uint64_t i = 0; i < list.count; i++) {
    if (end - at < ENTRY_SIZE || wk_field_read(at, 4) != ENTRY_SIGNATURE)
      return fail_on_directory();
    size_t name_size = wk_field_read(at + 28, 2), extra_size = wk_field_read(at + 30, 2);
    size_t size = ENTRY_SIZE + name_size + extra_size + wk_field_read(at + 32, 2);
    if (size > (size_t)(end - at)) return fail_on_directory();

    wk_zip_member member = {.name = read_name(zip, at, name_size),
                            .flags = (uint16_t)wk_field_read(at + 8, 2),
                            .method = (uint16_t)wk_field_read(at + 10, 2),
                            .checksum = (uint32_t)wk_field_read(at + 16, 4),
                            .stored_size = wk_field_read(at + 20, 4),
                            .size = wk_field_read(at + 24, 4),
                            .header_offset = wk_field_read(at + 42, 4)};
    if (!member.name) return false;
    const uint8_t *extra = at + ENTRY_SIZE + name_size;
    if (!read_wide_sizes(&member, extra, extra + extra_size)) return fail_on_directory();
    if (!is_clutter(member.name)) zip->members[zip->count++] = member;
    at += size;
  }
  return true;
}

/* PyTorch names the top folder after the file as it was first saved, so the name means nothing.
 * Unpacking and zipping again may put it in more. */
static size_t shared_folder_length(const wk_zip *zip) {
  const char *first = zip->count ? zip->members[0].name : "";
  size_t length = strlen(first);
  for (int i = 1; i < zip->count; i++) {
    size_t same = 0;
    while (same < length && zip->members[i].name[same] == first[same]) same++;
    length = same;
  }
  while (length > 0 && first[length - 1] != '/') length--;
  return length;
}

/* Members that share their bytes would let a small file hold any amount. PyTorch can be told to
 * skip checksums, and then writes zero for every one; so a lone zero is checked like any other. */
static bool survey_members(wk_zip *zip) {
  uint64_t room = zip->blob->size;
  for (const wk_zip_member *member = zip->members; member < zip->members + zip->count; member++) {
    if (__builtin_sub_overflow(room, member->stored_size, &room)) return fail_on_directory();
    zip->has_checksums |= member->checksum != 0;
    if (member->method != STORED &&
        __builtin_add_overflow(zip->inflated_size, member->size, &zip->inflated_size))
      return fail_on_directory();
  }
  return true;
}

static void finalize_zip(void *self) {
  wk_zip *zip = self;
  wk_release(zip->blob);
  wk_map_free(&zip->by_name);
  wk_arena_free(&zip->arena);
}

wk_zip *wk_zip_open(wk_blob *blob) {
  directory list = {0};
  if (!blob || !find_directory(blob, &list)) return NULL;
  wk_zip *zip = wk_object_new(sizeof *zip, finalize_zip);
  if (!zip) return NULL;
  zip->blob = wk_retain(blob);
  zip->members = wk_arena_alloc(&zip->arena, list.count, sizeof *zip->members);
  if (!zip->members || !read_entries(zip, list) || !survey_members(zip)) return NULL;

  zip->folder_length = shared_folder_length(zip);
  for (wk_zip_member *member = zip->members; member < zip->members + zip->count; member++) {
    member->name += zip->folder_length;
    if (!wk_map_put(&zip->by_name, member->name, strlen(member->name), member)) return NULL;
  }
  return zip;
}

const wk_zip_member *wk_zip_find(const wk_zip *zip, const char *name) {
  return wk_map_get(&zip->by_name, name, strlen(name));
}

static bool may_inflate(const wk_zip *zip) {
  /* torch.save compresses nothing, and two layers would multiply the limit. */
  if (zip->is_inner) return wk_fail(WK_ERR_UNSUPPORTED, "it is compressed within another archive");
  uint64_t limit = ((uint64_t)WK_MAX_INFLATED_GIB << 30) + WK_MAX_INFLATION * zip->blob->size;
  return zip->inflated_size <= limit ||
         wk_fail(WK_ERR_UNSUPPORTED,
                 "the archive would inflate to %llu bytes: the limit for its size is %llu; zip it "
                 "again with no compression",
                 (unsigned long long)zip->inflated_size, (unsigned long long)limit);
}

static wk_blob *inflate_member(const wk_blob *stored, uint64_t size) {
  if (size / BEST_DEFLATE_RATIO > stored->size)
    return wk_fail_null(WK_ERR_FORMAT, "it is damaged: %zu bytes cannot inflate to %llu",
                        stored->size, (unsigned long long)size);
  void *data;
  wk_blob *content = wk_blob_new(size, &data);
  if (!content) return NULL;
  struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
  if (!decompressor) return wk_fail_null(WK_ERR_MEMORY, "out of memory");
  enum libdeflate_result result =
      libdeflate_deflate_decompress(decompressor, stored->data, stored->size, data, size, NULL);
  libdeflate_free_decompressor(decompressor);
  if (result == LIBDEFLATE_SUCCESS) return content;
  return wk_fail_null(WK_ERR_FORMAT, "it is damaged: its compressed data is not valid");
}

static wk_blob *read_content(const wk_zip *zip, const wk_zip_member *member) {
  if (member->flags & FLAG_ENCRYPTED) return wk_fail_null(WK_ERR_UNSUPPORTED, "it is encrypted");
  if (!has_record(zip->blob, member->header_offset, LOCAL_SIGNATURE, LOCAL_SIZE))
    return wk_fail_null(WK_ERR_FORMAT, "it is damaged: it has no zip header");
  const uint8_t *header = zip->blob->data + member->header_offset;
  uint64_t start = member->header_offset + LOCAL_SIZE + wk_field_read(header + 26, 2) +
                   wk_field_read(header + 28, 2);
  wk_blob *stored = wk_blob_slice(zip->blob, start, member->stored_size);
  if (stored && member->method == STORED && member->size != stored->size)
    return wk_fail_null(WK_ERR_FORMAT, "it is damaged: it has %zu bytes and should have %llu",
                        stored->size, (unsigned long long)member->size);
  if (!stored || member->method == STORED) return stored;
  if (member->method == DEFLATED)
    return may_inflate(zip) ? inflate_member(stored, member->size) : NULL;
  return wk_fail_null(
      WK_ERR_UNSUPPORTED,
      "it is compressed by zip method %d; only stored and deflated members are read",
      member->method);
}

static void checksum_piece(void *context, const uint8_t *piece, size_t size) {
  uint32_t *checksum = context;
  *checksum = libdeflate_crc32(*checksum, piece, size);
}

uint32_t wk_zip_checksum(const wk_blob *bytes) {
  uint32_t checksum = 0;
  wk_blob_stream(bytes, checksum_piece, &checksum);
  return checksum;
}

bool wk_zip_check(const wk_zip_member *member, uint32_t checksum) {
  return checksum == member->checksum ||
         wk_fail(WK_ERR_FORMAT, "it is damaged: its checksum (CRC-32) is %08x and should be %08x",
                 checksum, member->checksum);
}

bool wk_zip_is_stored(const wk_zip_member *member) { return member->method == STORED; }

wk_blob *wk_zip_read_unchecked(const wk_zip *zip, const wk_zip_member *member) {
  if (wk_failed()) return NULL;
  wk_blob *content = read_content(zip, member);
  if (!content) wk_error_prefix("member %s", member->name);
  return content;
}

wk_blob *wk_zip_read(const wk_zip *zip, const wk_zip_member *member) {
  wk_blob *content = wk_zip_read_unchecked(zip, member);
  bool is_trusted =
      !zip->has_checksums || zip->is_inner || (zip->blob->verified && wk_zip_is_stored(member));
  if (!content || is_trusted || wk_zip_check(member, wk_zip_checksum(content))) return content;
  wk_error_prefix("member %s", member->name);
  return NULL;
}

wk_blob *wk_zip_read_named(const wk_zip *zip, const char *format, ...) {
  char name[LONGEST_NAME];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  const wk_zip_member *member = length < LONGEST_NAME ? wk_zip_find(zip, name) : NULL;
  if (!member) return wk_fail_null(WK_ERR_FORMAT, "the archive lacks its member %s", name);
  return wk_zip_read(zip, member);
}

/* The fields that a local header and a directory entry have in common. Sizes and offsets always go
 * in the zip64 field, so that small and huge archives take the same path. */
static void append_description(wk_text *out, const char *name, uint32_t checksum, int wide_count) {
  wk_field_append(out, ZIP64_VERSION, 2);
  wk_field_append(out, FLAG_UTF8, 2);
  wk_field_append(out, STORED, 2);
  wk_field_append(out, 0, 2); /* time */
  wk_field_append(out, FIRST_DATE, 2);
  wk_field_append(out, checksum, 4);
  wk_field_append(out, UINT64_MAX, 8); /* both sizes */
  wk_field_append(out, strlen(name), 2);
  wk_field_append(out, 4 + 8 * (uint64_t)wide_count, 2);
}

static void append_name(wk_text *out, const char *name, const uint64_t *wide, int wide_count) {
  wk_text_append(out, name, strlen(name));
  wk_field_append(out, ZIP64_FIELD, 2);
  wk_field_append(out, 8 * (uint64_t)wide_count, 2);
  wk_text_append(out, wide, 8 * (size_t)wide_count);
}

bool wk_zip_append(wk_zip_writer *zip, const char *name, const wk_text *header, const void *data,
                   size_t size) {
  if (strlen(name) > UINT16_MAX) return wk_fail(WK_ERR_ARGUMENT, "a name is too long for a zip");
  uint32_t checksum = libdeflate_crc32(0, header->data, header->length);
  if (size) checksum = libdeflate_crc32(checksum, data, size);
  uint64_t wide[] = {header->length + size, header->length + size, wk_writer_position(zip->file)};

  wk_field_append(&zip->directory, ENTRY_SIGNATURE, 4);
  wk_field_append(&zip->directory, MADE_ON_UNIX << 8 | ZIP64_VERSION, 2);
  append_description(&zip->directory, name, checksum, 3);
  wk_field_append(&zip->directory, 0, 6); /* comment length, disk, internal attributes */
  wk_field_append(&zip->directory, (uint64_t)FILE_MODE << 16, 4);
  wk_field_append(&zip->directory, UINT32_MAX, 4);
  append_name(&zip->directory, name, wide, 3);
  zip->count++;

  wk_text local = {0};
  wk_field_append(&local, LOCAL_SIGNATURE, 4);
  append_description(&local, name, checksum, 2);
  append_name(&local, name, wide, 2);
  wk_text_append(&local, header->data, header->length);
  wk_writer_append(zip->file, local.data, local.length);
  wk_text_free(&local);
  return wk_writer_append(zip->file, data, size);
}

bool wk_zip_finish(wk_zip_writer *zip) {
  wk_text *out = &zip->directory;
  uint64_t offset = wk_writer_position(zip->file), size = out->length;
  /* NumPy knows an empty archive by its first bytes, which must be those of the end record. */
  if (zip->count) {
    wk_field_append(out, END64_SIGNATURE, 4);
    wk_field_append(out, END64_SIZE - 12, 8);
    wk_field_append(out, ZIP64_VERSION << 16 | ZIP64_VERSION, 4);
    wk_field_append(out, 0, 8); /* disks */
    wk_text_append(out, (uint64_t[]){zip->count, zip->count, size, offset}, 32);
    wk_field_append(out, LOCATOR_SIGNATURE, 8);
    wk_field_append(out, offset + size, 8);
    wk_field_append(out, 1, 4); /* disks in all */
  }
  uint64_t see_zip64 = zip->count ? UINT64_MAX : 0;
  wk_field_append(out, END_SIGNATURE, 8);
  wk_field_append(out, see_zip64, 4); /* counts */
  wk_field_append(out, see_zip64, 8); /* size and offset */
  wk_field_append(out, 0, 2);         /* comment length */
  bool written = wk_writer_append(zip->file, out->data, out->length);
  wk_text_free(out);
  return written;
}
