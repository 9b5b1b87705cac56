/* Blobs and writers on POSIX. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

enum { FIRST_READ = 1 << 16, LARGEST_TRANSFER = 1 << 30 };

static bool fail_on(const char *path, const char *action) {
  return wk_fail(errno == ENOMEM ? WK_ERR_MEMORY : WK_ERR_IO, "%s: cannot %s: %s", path, action,
                 strerror(errno));
}

static size_t one_transfer(size_t size) {
  return size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER;
}

static void finalize_blob(void *self) {
  wk_blob *blob = self;
  wk_release(blob->parent);
  if (!blob->memory) return;
  if (blob->file_backed)
    munmap(blob->memory, blob->memory_size);
  else
    wk_data_free(blob->memory, blob->memory_size);
}

wk_blob *wk_blob_borrow(const void *data, size_t size) {
  wk_blob *blob = wk_object_new(sizeof *blob, finalize_blob);
  if (!blob) return NULL;
  blob->data = data ? data : "";
  blob->size = data ? size : 0;
  return blob;
}

/* Moves the blob's bytes into a block of its own with room for `capacity`. */
static bool reserve(wk_blob *blob, size_t capacity) {
  void *memory = wk_data_alloc(capacity);
  if (!memory) return false;
  memcpy(memory, blob->data, blob->size);
  if (blob->memory) wk_data_free(blob->memory, blob->memory_size);
  blob->data = blob->memory = memory;
  blob->memory_size = capacity;
  return true;
}

wk_blob *wk_blob_new(size_t size, void **data) {
  wk_blob *blob = wk_blob_borrow(NULL, 0);
  if (!blob || !reserve(blob, size ? size : 1)) return NULL;
  blob->size = size;
  *data = blob->memory;
  return blob;
}

wk_blob *wk_blob_copy(const void *data, size_t size) {
  wk_blob *blob = wk_blob_borrow(data, size);
  return blob && reserve(blob, size ? size : 1) ? blob : NULL;
}

wk_blob *wk_blob_slice(wk_blob *blob, uint64_t offset, uint64_t size) {
  if (!blob) return NULL;
  if (offset > blob->size || size > blob->size - offset)
    return wk_fail_null(
        WK_ERR_FORMAT, "it is cut off or damaged: %llu bytes at offset %llu lie past the end (%zu)",
        (unsigned long long)size, (unsigned long long)offset, blob->size);
  wk_blob *slice = wk_blob_borrow(blob->data + offset, size);
  if (!slice) return NULL;
  slice->file_backed = blob->file_backed;
  slice->parent = wk_retain(blob);
  return slice;
}

static bool map_file(wk_blob *blob, int descriptor, size_t size) {
  void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (pages == MAP_FAILED) return false;
  blob->data = blob->memory = pages;
  blob->size = blob->memory_size = size;
  blob->file_backed = true;
  return true;
}

/* `expected` is only a hint: a pipe has no size, and a file may grow. */
static bool read_file(wk_blob *blob, int descriptor, size_t expected, const char *path) {
  if (!reserve(blob, expected ? expected + 1 : FIRST_READ)) return false;
  for (;;) {
    if (blob->size == blob->memory_size && !reserve(blob, 2 * blob->size)) return false;
    ssize_t count = read(descriptor, (char *)blob->memory + blob->size,
                         one_transfer(blob->memory_size - blob->size));
    if (count == 0) return true;
    if (count > 0)
      blob->size += (size_t)count;
    else if (errno != EINTR)
      return fail_on(path, "read it");
  }
}

/* Without the device, whose number differs between the hosts that mount it. */
static uint64_t identify(const struct stat *status) {
  int64_t facts[] = {(int64_t)status->st_ino, status->st_size, status->st_ctim.tv_sec,
                     status->st_ctim.tv_nsec};
  wk_hash hash = {0};
  wk_hash_bytes(&hash, facts, sizeof facts);
  return hash.low;
}

static bool load_file(wk_blob *blob, int descriptor, wk_file_access access, const char *path) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) return fail_on(path, "read it");
  size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
  if (size > 0) blob->identity = identify(&status);
  if (access == WK_FILE_MAP && size > 0 && map_file(blob, descriptor, size)) return true;
  return read_file(blob, descriptor, size, path);
}

wk_blob *wk_blob_open(const char *path, wk_file_access access) {
  wk_blob *blob = wk_blob_borrow(NULL, 0);
  if (!blob) return NULL;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return fail_on(path, "open it"), NULL;
  bool loaded = load_file(blob, descriptor, access, path);
  close(descriptor);
  return loaded ? blob : NULL;
}

struct wk_writer {
  wk_object object;
  int descriptor;
  uint64_t position;
  wk_text path;
  wk_text draft; /* the file that is to be renamed; empty when there is none */
};

/* The draft that this thread opened last, while it exists. */
static _Thread_local const char *volatile current_draft;

void wk_writer_abandon(void) {
  if (current_draft) unlink(current_draft);
}

static void forget_draft(wk_writer *writer) {
  if (current_draft == writer->draft.data) current_draft = NULL;
  wk_text_free(&writer->draft);
}

static void finalize_writer(void *self) {
  wk_writer *writer = self;
  if (writer->descriptor >= 0) close(writer->descriptor);
  if (writer->draft.data && !writer->draft.failed) unlink(writer->draft.data);
  wk_text_free(&writer->path);
  forget_draft(writer);
}

/* The draft lies beside its target, since a rename is atomic only within one file system. */
static bool open_draft(wk_writer *writer) {
  static atomic_uint drafts;
  const char *path = writer->path.data, *slash = strrchr(path, '/');
  do {
    forget_draft(writer);
    wk_text_printf(&writer->draft, "%.*s.wick-%ld-%u.part", slash ? (int)(slash + 1 - path) : 0,
                   path, (long)getpid(), atomic_fetch_add(&drafts, 1));
    if (writer->draft.failed) return false;
    current_draft = writer->draft.data;
    writer->descriptor = open(writer->draft.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (writer->descriptor < 0 && errno == EEXIST);
  if (writer->descriptor >= 0) return true;
  fail_on(path, "create it");
  forget_draft(writer);
  return false;
}

wk_writer *wk_writer_open(const char *path) {
  wk_writer *writer = wk_failed() ? NULL : wk_object_new(sizeof *writer, finalize_writer);
  if (!writer) return NULL;
  writer->descriptor = -1;

  struct stat status;
  bool exists = stat(path, &status) == 0, special = exists && !S_ISREG(status.st_mode);
  /* What a symbolic link points to is replaced, and not the link. */
  char *resolved = exists && !special ? realpath(path, NULL) : NULL;
  wk_text_printf(&writer->path, "%s", resolved ? resolved : path);
  free(resolved);
  if (writer->path.failed) return NULL;
  if (!writer->path.length)
    return wk_fail_null(WK_ERR_IO, "the name of the file to write is empty");

  if (special) {
    writer->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return writer->descriptor >= 0 ? writer : (fail_on(path, "write it"), NULL);
  }
  if (!open_draft(writer)) return NULL;
  if (exists) fchmod(writer->descriptor, status.st_mode & 0777);
  return writer;
}

bool wk_writer_append(wk_writer *writer, const void *bytes, size_t size) {
  if (!writer || wk_failed()) return false;
  for (size_t done = 0; done < size;) {
    ssize_t count =
        write(writer->descriptor, (const char *)bytes + done, one_transfer(size - done));
    if (count >= 0)
      done += (size_t)count;
    else if (errno != EINTR)
      return fail_on(writer->path.data, "write it");
  }
  writer->position += size;
  return true;
}

uint64_t wk_writer_position(const wk_writer *writer) { return writer->position; }

bool wk_writer_commit(wk_writer *writer) {
  if (!writer || wk_failed()) return false;
  int descriptor = writer->descriptor;
  writer->descriptor = -1;
  if (close(descriptor) != 0 ||
      (writer->draft.data && rename(writer->draft.data, writer->path.data) != 0))
    return fail_on(writer->path.data, "write it");
  forget_draft(writer);
  return true;
}

/* What cannot be synchronised, such as a pipe, says EINVAL. */
static bool sync_descriptor(int descriptor, const char *path) {
  return fsync(descriptor) == 0 || errno == EINVAL || fail_on(path, "write it");
}

static bool write_whole(const char *path, const void *bytes, size_t size, bool durably) {
  wk_scope scope = wk_scope_begin();
  wk_writer *writer = wk_writer_open(path);
  bool written = wk_writer_append(writer, bytes, size) &&
                 (!durably || sync_descriptor(writer->descriptor, path)) &&
                 wk_writer_commit(writer);
  wk_scope_end(scope, NULL);
  return written;
}

bool wk_file_write(const char *path, const void *bytes, size_t size) {
  return write_whole(path, bytes, size, false);
}

bool wk_file_write_durably(const char *path, const void *bytes, size_t size) {
  return write_whole(path, bytes, size, true);
}

bool wk_file_sync(const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return fail_on(path, "open it");
  bool synced = sync_descriptor(descriptor, path);
  close(descriptor);
  return synced;
}

bool wk_file_exists(const char *path) { return access(path, F_OK) == 0 || errno != ENOENT; }

void wk_file_remove(const char *path) { unlink(path); }

bool wk_folder_make(const char *path) {
  return mkdir(path, 0777) == 0 || errno == EEXIST || fail_on(path, "create it");
}
