/* Loading a program with its weights split. */
#include "base/hash.h"
#include "base/system.h"
#include "dispatch/dispatch.h"
#include "dist/programs.h"
#include "dist/sharded/choice.h"
#include "dist/sharded/sharded.h"
#include "program/closure.h"
#include "program/quantize.h"

/* From this many elements on, splitting a matrix is worth a collective of its own. */
enum { LARGE_MATRIX = 1 << 20 };

typedef struct splitter {
  wk_program *program;
  wk_group *group;
  wk_placement *placements;
  wk_quantization quantization;
  wk_weight_uses uses;
  wk_slab slab;
  int next; /* weights are replaced in order */
} splitter;

wk_tensor *wk_splittable_weight(const wk_program *program, int index) {
  wk_tensor *weight = wk_unbox_tensor(program->bound->at[index]);
  return weight && !weight->wrapper && weight->geo.rank > 0 && wk_tensor_numel(weight) > 0 &&
                 wk_geometry_is_dense(&weight->geo)
             ? weight
             : NULL;
}

/* A table goes by its entries, and a layer by its depth. Each takes a whole input and gives a
 * partial sum, so it suits whatever is around it. */
static bool split_large_matrices(splitter *s) {
  for (int i = 0; i < s->program->bound->count; i++) {
    const wk_tensor *weight = wk_splittable_weight(s->program, i);
    if (!weight || wk_tensor_numel(weight) < LARGE_MATRIX ||
        s->placements[i].kind != WK_PLACED_WHOLE)
      continue;
    const wk_weight_use *use = wk_weight_uses_get(&s->uses, weight);
    if (!use || use->channel_dim < 0) continue;
    int dim = use->is_table ? use->channel_dim : 1 - use->channel_dim;
    if (!wk_split_evenly(dim, weight->geo.sizes[dim], 1, &s->placements[i])) return false;
  }
  return true;
}

static void give_back_pages(const wk_tensor *weight) {
  if (weight->storage->file_backed) wk_pages_evict(weight->storage->data, weight->storage->bytes);
}

/* State is written and quantized weights are copies, so a rank keeps just its part of those. */
static wk_tensor *cut_out(splitter *s, wk_tensor *weight, const wk_placement *split,
                          const wk_weight_use *use) {
  wk_tensor *view = wk_sharded_localize(s->group, weight, split), *local = view;
  if (view && (!use || !wk_geometry_is_dense(&view->geo)))
    local = wk_unbox_tensor(WK_CALL("aten::clone", wk_box_tensor(view)));
  if (use) local = wk_weight_quantize(local, use, s->quantization, &s->slab);
  wk_tensor *made = wk_sharded_wrap(s->group, &weight->geo, &(wk_part){*split, local});
  give_back_pages(weight);
  return made;
}

static wk_tensor *replace_weight(void *user, const char *name, wk_tensor *weight) {
  (void)name;
  splitter *s = user;
  while (wk_unbox_tensor(s->program->bound->at[s->next]) != weight) s->next++;
  const wk_placement *placement = &s->placements[s->next];
  const wk_weight_use *use =
      s->quantization == WK_QUANTIZE_NONE ? NULL : wk_weight_uses_get(&s->uses, weight);
  if (placement->kind == WK_PLACED_WHOLE || s->group->size == 1)
    return use ? wk_weight_quantize(weight, use, s->quantization, &s->slab) : weight;
  if (use || wk_program_is_state(s->program, s->next)) return cut_out(s, weight, placement, use);
  return wk_sharded_wrap_uncut(s->group, placement, weight);
}

static wk_box gather_output(void *unused, wk_box output) {
  (void)unused;
  return wk_is_sharded(wk_unbox_tensor(output)) ? wk_box_tensor(wk_sharded_gather(output.tensor))
                                                : output;
}

static bool choose_placements(splitter *s, const char *plan) {
  int ranks = s->group->size;
  /* A program that communicates itself may have other weights and values on each rank. */
  if (wk_program_has_collectives(s->program))
    return !plan ||
           wk_fail(WK_ERR_ARGUMENT,
                   "%s: the program calls collectives itself, so its weights are not split", plan);
  return wk_program_compare_weights(s->program, s->group) &&
         (ranks == 1 || wk_choose_by_dataflow(s->program, ranks, s->placements)) &&
         split_large_matrices(s) &&
         (!plan || wk_choose_by_plan_file(s->program, plan, s->placements));
}

static bool split(splitter *s, const char *plan) {
  wk_program *program = s->program;
  int count = program->bound->count, ranks = s->group->size;
  if (!(s->placements = wk_scope_array(count, sizeof *s->placements))) return false;
  for (int i = 0; i < count; i++) s->placements[i] = wk_placement_whole(ranks);
  ((wk_closure *)program->function)->finish_output = gather_output;
  return wk_program_find_weight_uses(program, &s->uses) && choose_placements(s, plan) &&
         wk_program_map_weights(program, replace_weight, s);
}

/* Ranks whose plan files differed could add up parts that do not belong together. */
static void compare_with_others(const splitter *s) {
  wk_hash hash = {0};
  wk_hash_word(&hash, s->quantization);
  for (int i = 0; !wk_failed() && i < s->program->bound->count; i++) {
    const wk_placement *p = &s->placements[i];
    wk_hash_word(&hash, (uint64_t)p->count << 8 | (uint64_t)p->dim);
    if (p->count > 0) wk_hash_bytes(&hash, p->runs, (size_t)p->count * sizeof *p->runs);
  }
  wk_group_meet(s->group, &(wk_purpose){"the split of a program's weights", .terms = hash.low});
}

wk_status wk_program_load_sharded(const char *path, const wk_load_options *options, wk_group *group,
                                  const wk_split_options *split_options, wk_program **program) {
  wk_scope scope = wk_scope_begin();
  wk_load_options load = {0};
  wk_split_options chosen;
  if (wk_program_begin_load(&load, options, program))
    wk_api_read_options(&chosen, sizeof chosen, split_options);
  splitter s = {.group = group, .quantization = load.quantize};
  load.quantize = WK_QUANTIZE_NONE;
  if ((s.program = wk_program_read_in_group(path, &load, group))) {
    split(&s, chosen.plan);
    compare_with_others(&s);
  }
  if (!wk_failed()) *program = wk_retain(s.program);
  wk_weight_uses_free(&s.uses);
  wk_slab_free(&s.slab);
  return wk_api_end(scope);
}
