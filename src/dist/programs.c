/* Loading a program in a group, and ending its runs together. */
#include "dist/programs.h"

#include "base/hash.h"
#include "base/system.h"
#include "formats/bytes.h"
#include "formats/zip.h"

typedef struct group_peers {
  wk_peers peers;
  wk_group *group;
} group_peers;

static bool conclude(wk_peers *self) { return wk_group_conclude(((group_peers *)self)->group); }

static void finalize_peers(void *self) { wk_release(((group_peers *)self)->group); }

bool wk_program_join(wk_program *program, wk_group *group, bool same_random_numbers) {
  int64_t now = wk_clock_ns();
  group_peers *made = wk_object_new(sizeof *made, finalize_peers);
  const int64_t *seed =
      wk_tensor_array(wk_group_broadcast(group, wk_tensor_literal(WK_INT64, 0, NULL, &now), 0))
          .data;
  if (!wk_group_conclude(group)) return false;
  made->group = wk_retain(group);
  made->peers.conclude = conclude;
  made->peers.same_random_numbers = same_random_numbers;
  made->peers.next_seed = (uint64_t)*seed;
  wk_release(program->peers);
  program->peers = wk_retain(made);
  return true;
}

static bool note_collective(void *found, const wk_node *node) {
  *(bool *)found |= node->kind == WK_NODE_OPERATOR && (node->op->facts & WK_OP_ORDERED);
  return true;
}

bool wk_program_has_collectives(const wk_program *program) {
  bool found = false;
  wk_graph_visit(program->graph, note_collective, &found);
  return found;
}

/* In a .pt2 archive of any version, or a TorchScript one. Freezing makes weights constants. */
static bool holds_weights(const char *member) {
  if (wk_after_prefix(member, "data/")) return !wk_after_prefix(member, "data/sample_inputs/");
  return wk_after_prefix(member, "constants/") || strstr(member, "state_dict");
}

bool wk_program_compare_weights(const wk_program *program, wk_group *group) {
  const wk_zip *zip = program->archive ? program->archive->archive : NULL;
  wk_hash hash = {0};
  for (int i = 0; zip && i < zip->count; i++)
    if (holds_weights(zip->members[i].name)) wk_hash_word(&hash, zip->members[i].checksum);
  return wk_group_meet(group, &(wk_purpose){"the weights in their archives", .terms = hash.low});
}

wk_program *wk_program_read_in_group(const char *path, const wk_load_options *options,
                                     wk_group *group) {
  wk_blob *file =
      !wk_failed() && wk_api_require(path, "path") ? wk_program_open_file(path, options) : NULL;
  if (!wk_api_require(group, "group")) return NULL;
  wk_program *loaded =
      wk_group_verify_archive(group, file, path) ? wk_program_read(file, path, options) : NULL;
  return wk_program_join(loaded, group, true) ? loaded : NULL;
}

wk_status wk_program_load_in_group(const char *path, const wk_load_options *options,
                                   wk_group *group, wk_program **program) {
  wk_scope scope = wk_scope_begin();
  wk_load_options chosen;
  wk_program_begin_load(&chosen, options, program);
  wk_program *loaded = wk_program_read_in_group(path, &chosen, group);
  if (loaded) *program = wk_retain(loaded);
  return wk_api_end(scope);
}
