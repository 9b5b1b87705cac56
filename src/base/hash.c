#include "base/hash.h"

#include <string.h>

void wk_hash_bytes(wk_hash *hash, const void *bytes, size_t length) {
  const char *at = bytes;
  wk_hash_word(hash, length);
  uint64_t word;
  for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
    memcpy(&word, at, sizeof word);
    wk_hash_word(hash, word);
  }
  if (length == 0) return;
  word = 0;
  memcpy(&word, at, length);
  wk_hash_word(hash, word);
}
