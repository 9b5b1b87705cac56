/* Zip archives, zip64 included. A stored member is read where it lies, which is why Wick reads the
 * directory itself. */
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

typedef struct wk_zip_member {
  const char *name; /* without the folders that all members share, if there are any */
  uint64_t header_offset, stored_size, size;
  uint32_t checksum;
  uint16_t flags, method;
} wk_zip_member;

typedef struct wk_zip {
  wk_object object;
  wk_blob *blob;
  wk_arena arena;
  wk_zip_member *members; /* files only, in the directory's order */
  int count;
  size_t folder_length; /* of those folders, which still precede each name in memory */
  wk_map by_name;
  bool has_checksums;
  uint64_t inflated_size; /* of all its compressed members */
  bool is_inner;          /* set by a caller who has read and checksummed it as another's member */
} wk_zip;

bool wk_zip_has_signature(const wk_blob *blob);
wk_zip *wk_zip_open(wk_blob *blob);

/* NULL, with no error, when there is no such member. */
const wk_zip_member *wk_zip_find(const wk_zip *zip, const char *name);
/* A member's content, inflated if need be, and checksummed. */
wk_blob *wk_zip_read(const wk_zip *zip, const wk_zip_member *member);
/* The same by name; an absent member is an error. */
wk_blob *wk_zip_read_named(const wk_zip *zip, const char *format, ...) WK_PRINTF(2, 3);

/* The parts of wk_zip_read, for a caller who divides the checksumming. */
bool wk_zip_is_stored(const wk_zip_member *member);
wk_blob *wk_zip_read_unchecked(const wk_zip *zip, const wk_zip_member *member);
uint32_t wk_zip_checksum(const wk_blob *bytes);
bool wk_zip_check(const wk_zip_member *member, uint32_t checksum);

/* Writes stored members. Start from {file}, and always finish, which frees the directory. */
typedef struct wk_zip_writer {
  wk_writer *file;
  wk_text directory;
  uint64_t count;
} wk_zip_writer;

/* The member's content is `header` followed by `data`. */
bool wk_zip_append(wk_zip_writer *zip, const char *name, const wk_text *header, const void *data,
                   size_t size);
bool wk_zip_finish(wk_zip_writer *zip);
