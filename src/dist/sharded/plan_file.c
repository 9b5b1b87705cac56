/* Plan files, which override the split of weights by name:
 *
 *   line: [PATTERN ("replicated" | DIMENSION [BLOCKS])] ["#" COMMENT]
 */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/file.h"
#include "dist/sharded/choice.h"

enum { PATTERN, CHOICE, BLOCKS, MOST_FIELDS, MOST_BLOCKS = 1024 };

static const char separators[] = " \t:=,;\"'";

typedef struct rule {
  const char *pattern;
  bool replicates;
  int64_t dim, blocks; /* 0 blocks if they are not given */
} rule;

static bool read_integer(const char *text, int64_t *value) {
  char *end;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return errno == 0 && *end == '\0';
}

static bool read_rule(char *const *fields, int count, rule *r) {
  *r = (rule){fields[PATTERN]};
  if (count <= CHOICE)
    return wk_fail(WK_ERR_FORMAT, "'%s' needs a dimension after it, or 'replicated'", r->pattern);
  r->replicates = strcasecmp(fields[CHOICE], "replicated") == 0;
  if (!r->replicates && !read_integer(fields[CHOICE], &r->dim))
    return wk_fail(WK_ERR_FORMAT, "expected a dimension or 'replicated', but found '%s'",
                   fields[CHOICE]);
  int most = r->replicates ? BLOCKS : MOST_FIELDS;
  if (count > most) return wk_fail(WK_ERR_FORMAT, "'%s' is one word too many", fields[most]);
  return count <= BLOCKS ||
         (read_integer(fields[BLOCKS], &r->blocks) && r->blocks > 0 && r->blocks <= MOST_BLOCKS) ||
         wk_fail(WK_ERR_FORMAT, "expected a number of blocks, from 1 to %d, but found '%s'",
                 MOST_BLOCKS, fields[BLOCKS]);
}

/* Where the dataflow has chosen the same dimension, its cuts stay, since they keep heads whole. */
static bool place_weight(const rule *r, const wk_tensor *weight, const wk_placement *chosen,
                         wk_placement *placement) {
  int dim;
  *placement = wk_placement_whole(chosen->ranks);
  if (r->replicates) return true;
  if (!weight)
    return wk_fail(WK_ERR_ARGUMENT,
                   "only a plain, dense tensor with dimensions and elements can be split");
  if (!wk_wrap_dim(r->dim, weight->geo.rank, &dim)) return false;
  int64_t size = weight->geo.sizes[dim], blocks = wk_max(r->blocks, 1);
  if (size % blocks != 0)
    return wk_fail(WK_ERR_ARGUMENT, "dimension %d of %s is not %" PRId64 " equal blocks", dim,
                   wk_sizes_text(&weight->geo).text, blocks);
  if (r->blocks > 0 || chosen->kind != WK_PLACED_SPLIT || chosen->dim != dim)
    return wk_split_evenly(dim, size, blocks, placement);
  *placement = *chosen;
  return true;
}

typedef struct reader {
  const wk_program *program;
  const wk_placement *chosen;
  wk_placement *placements;
} reader;

static void spread_to_ties(const reader *in, int index) {
  const wk_list *bound = in->program->bound;
  const wk_tensor *weight = bound->at[index].tensor;
  for (int i = 0; i < bound->count; i++)
    if (bound->at[i].kind == WK_BOX_TENSOR && bound->at[i].tensor->storage == weight->storage &&
        wk_geometry_equal(&bound->at[i].tensor->geo, &weight->geo))
      in->placements[i] = in->placements[index];
}

static bool apply_rule(const reader *in, const rule *r) {
  const wk_pt2 *archive = in->program->archive;
  bool matches = false;
  for (int i = 0; archive && i < archive->weight_count; i++) {
    const char *name = archive->inputs[i].name;
    if (in->program->bound->at[i].kind != WK_BOX_TENSOR || fnmatch(r->pattern, name, 0) != 0)
      continue;
    matches = true;
    if (!place_weight(r, wk_splittable_weight(in->program, i), &in->chosen[i], &in->placements[i]))
      return wk_error_prefix("the weight '%s'", name);
    spread_to_ties(in, i);
  }
  return matches || wk_fail(WK_ERR_ARGUMENT, "no weight of the program matches '%s'", r->pattern);
}

static bool read_line(const reader *in, char *line) {
  char *fields[MOST_FIELDS + 1], *rest = NULL;
  int count = 0;
  line[strcspn(line, "#")] = '\0';
  while (count < WK_COUNT(fields) &&
         (fields[count] = strtok_r(count ? NULL : line, separators, &rest)))
    count++;
  rule r;
  return count == 0 || (read_rule(fields, count, &r) && apply_rule(in, &r));
}

bool wk_choose_by_plan_file(const wk_program *program, const char *path, wk_placement *placements) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  const wk_blob *file = wk_blob_open(path, WK_FILE_COPY);
  wk_placement *chosen = wk_scope_array(program->bound->count, sizeof *chosen);
  char *text = file ? wk_scope_array((int64_t)file->size + 1, 1) : NULL;
  if (!text || !chosen) return false;
  if (memchr(file->data, 0, file->size))
    return wk_fail(WK_ERR_FORMAT, "%s: a plan must be text in UTF-8", path);
  memcpy(chosen, placements, (size_t)program->bound->count * sizeof *chosen);
  memcpy(text, file->data, file->size);
  if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) text += strlen(byte_order_mark);

  for (int number = 1; *text; number++) {
    char *line = text, *end = text + strcspn(text, "\r\n");
    text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    *end = '\0';
    if (!read_line(&(reader){program, chosen, placements}, line))
      return wk_error_prefix("%s:%d", path, number);
  }
  return true;
}
