/* Files: reading one as a block of bytes, and writing one whole or not at all. */
#pragma once

#include "base/object.h"

/* Counted, read-only bytes. Its own memory, and a mapping, are aligned to a cache line at least. */
typedef struct wk_blob {
  wk_object object;
  const uint8_t *data; /* never NULL */
  size_t size;
  bool file_backed; /* lies in a file mapping, whose pages wk_pages_evict may give back */
  bool verified;    /* a zip archive whose stored members have been checksummed */
  /* Equal for processes that have opened the same file, on any host; 0 if it is no whole file. */
  uint64_t identity;
  /* The rest is file.c's. */
  void *memory;
  size_t memory_size;
  struct wk_blob *parent;
} wk_blob;

typedef enum wk_file_access {
  WK_FILE_MAP, /* the file must not change while the blob lives */
  WK_FILE_COPY
} wk_file_access;

/* What cannot be mapped, such as a pipe, is copied. Errors name the path. */
wk_blob *wk_blob_open(const char *path, wk_file_access access);
/* The caller's memory, which must outlive the blob and all that is loaded from it; and a copy. */
wk_blob *wk_blob_borrow(const void *data, size_t size);
wk_blob *wk_blob_copy(const void *data, size_t size);
/* Uninitialised bytes, which the caller fills through `*data`. */
wk_blob *wk_blob_new(size_t size, void **data);
/* Part of a blob, which it keeps alive. Fails unless the range lies inside. */
wk_blob *wk_blob_slice(wk_blob *blob, uint64_t offset, uint64_t size);

/* A file under construction. It takes the place of `path` when it is committed, and otherwise
 * leaves no trace. A path that names a device or a pipe is written directly. */
typedef struct wk_writer wk_writer;
wk_writer *wk_writer_open(const char *path);
/* Both accept NULL, and do nothing while an error is pending. */
bool wk_writer_append(wk_writer *writer, const void *bytes, size_t size);
bool wk_writer_commit(wk_writer *writer);
/* The bytes appended so far. */
uint64_t wk_writer_position(const wk_writer *writer);
/* For the handler of a fatal signal: removes the unfinished file that this thread is writing. */
void wk_writer_abandon(void);

bool wk_file_write(const char *path, const void *bytes, size_t size);
/* The same, and the bytes are on the disk before the file takes the place of `path`. */
bool wk_file_write_durably(const char *path, const void *bytes, size_t size);
/* Waits until a file's bytes, or a folder's names, are on the disk. */
bool wk_file_sync(const char *path);

bool wk_file_exists(const char *path);
/* A failure is ignored. */
void wk_file_remove(const char *path);
/* It may exist already. Its parent must. */
bool wk_folder_make(const char *path);
