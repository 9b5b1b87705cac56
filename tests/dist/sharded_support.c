#include "sharded_support.h"

#include "base/text.h"

enum { MOST_SHARDS = 64 };

static wk_shard whole_shard(const wk_geometry *geo, int index) {
  wk_shard shard = {world_size - 1 - index % world_size};
  memcpy(shard.sizes, geo->sizes, sizeof shard.sizes);
  return shard;
}

static void halve(wk_shard *shard, int dim, bool second) {
  int64_t first = shard->sizes[dim] / 2;
  shard->offsets[dim] = second ? first : 0;
  shard->sizes[dim] = second ? shard->sizes[dim] - first : first;
}

wk_sharding wk_test_sharding(const wk_tensor *tensor, wk_test_placing placing) {
  static int64_t sizes[MOST_SHARDS];
  static wk_shard shards[MOST_SHARDS];
  const wk_geometry *geo = &tensor->geo;
  int last = geo->rank - 1;
  int64_t left = geo->sizes[last];
  wk_sharding sharding = {sizeof sharding, WK_SHARDING_CHUNKS, placing == WK_TEST_ROWS ? 0 : -1};
  if (placing == WK_TEST_LOPSIDED) {
    for (int r = 0; r < world_size; left -= sizes[r++])
      sizes[r] = r == world_size - 1 ? left : wk_min(r, left);
    sharding.sizes = sizes;
  }
  for (int i = 0; placing == WK_TEST_STRIPED && left > 0; left -= shards[i++].sizes[last]) {
    shards[sharding.shard_count++] = whole_shard(geo, i);
    shards[i].offsets[last] = 2 * (int64_t)i;
    shards[i].sizes[last] = wk_min(2, left);
  }
  for (int i = 0; placing == WK_TEST_GRID && i < 4; i++) {
    shards[sharding.shard_count++] = whole_shard(geo, i);
    halve(&shards[i], 0, i & 1);
    halve(&shards[i], last, i & 2);
  }
  sharding.shards = shards;
  if (placing == WK_TEST_STRIPED || placing == WK_TEST_GRID) sharding.kind = WK_SHARDING_ENUMERATED;
  if (placing == WK_TEST_PARTIAL) sharding.kind = WK_SHARDING_PARTIAL;
  if (placing == WK_TEST_REPLICATED) sharding.kind = WK_SHARDING_REPLICATED;
  return sharding;
}

wk_tensor *wk_test_place(wk_tensor *full, wk_test_placing placing) {
  wk_sharding sharding = wk_test_sharding(full, placing);
  if (placing != WK_TEST_PARTIAL) return wk_sharded_from_full(world, &sharding, full);
  /* Halves, quarters and so on add up exactly. */
  double share = 1.0 / (1 << wk_min(world_rank + 1, world_size - 1));
  wk_tensor *term =
      wk_unbox_tensor(WK_CALL("aten::mul.Scalar", wk_box_tensor(full), wk_box_float(share)));
  return wk_sharded_from_local(world, &sharding, full->geo.dtype, full->geo.rank, full->geo.sizes,
                               &term, 1);
}

wk_tensor *wk_test_chunk(wk_tensor *full, int dim) {
  return wk_sharded_from_full(world, &(wk_sharding){sizeof(wk_sharding), WK_SHARDING_CHUNKS, dim},
                              full);
}

static wk_test_traffic traffic;

static wk_box count_traffic(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  bool reduces = wk_words_contain("wick::all_reduce wick::reduce_scatter", op->schema->name);
  bool moves = wk_words_contain("wick::all_gather wick::all_to_all", op->schema->name);
  traffic.reductions += reduces;
  traffic.moves += moves;
  if (reduces || moves) traffic.most = wk_max(traffic.most, wk_tensor_numel(args[0].tensor));
  wk_mode_push(mode);
  wk_box result = wk_op_answer(op, args, count);
  wk_mode_pop();
  return result;
}

void wk_test_traffic_begin(void) {
  static wk_mode counter = {count_traffic};
  traffic = (wk_test_traffic){0};
  wk_mode_push(&counter);
}

wk_test_traffic wk_test_traffic_end(void) {
  wk_mode_pop();
  return traffic;
}
