/* "Did you mean": the candidate that is the fewest edits from a mistyped word. */
#include <string.h>

#include "cli.h"

enum { MAX_WORD = 128 };

/* Insertions, deletions and changes of one character. */
static int edit_distance(const char *a, const char *b) {
  int row[MAX_WORD + 1], length = (int)strlen(b);
  for (int j = 0; j <= length; j++) row[j] = j;
  for (; *a; a++) {
    int diagonal = row[0]++;
    for (int j = 1; j <= length; j++) {
      int changed = diagonal + (*a != b[j - 1]);
      diagonal = row[j];
      row[j] = (int)wk_min(changed, wk_min(row[j], row[j - 1]) + 1);
    }
  }
  return row[length];
}

void suggestion_offer(suggestion *state, const char *candidate) {
  int length = (int)strnlen(candidate, MAX_WORD + 1);
  if (length > MAX_WORD) return;
  int distance = edit_distance(state->word, candidate);
  bool close = distance < length - (candidate[0] == '-') && distance <= wk_max(2, length / 3);
  if (close && (!state->best || distance < state->distance)) {
    state->best = candidate;
    state->distance = distance;
  }
}

bool suggestion_note(const suggestion *state) {
  return state->best && wk_error_note("Did you mean '%s'?", state->best);
}
