/* A task is a block of rows times a run of panels. Its rows of the left operand stay in L2, where
 * they lie, while the panels stream past them; the tiles of one panel prefetch the next. Blocks are
 * deep rather than sized for L1: L2 feeds a tile fast enough, and the output is visited less. */
#include "prims/gemm.h"

enum {
  LEFT_BLOCK_BYTES = 256 << 10, /* half of the smallest L2 in common use */
  RIGHT_BLOCK_BYTES = 64 << 10,
  LEAST_DEPTH_LIMIT = 512, /* for AVX-512's wide panels, which come with a larger L2 */
  /* A tile that is alone on its panel reads each byte once, and does best on long streams. */
  STREAM_BYTES = 512 << 10,
  STREAM_PREFETCH_BYTES = 2 << 10,
  /* Panels from a row-major operand are packed together, so that this much of a row is read. */
  PACK_SWEEP_BYTES = 256,
  /* A task that packs a weight takes at least this many bytes, and this many sweeps. */
  PACK_TASK_BYTES = 128 << 10,
  PACK_TASK_SWEEPS = 8,
  /* Multiplications that outweigh a hand-off. Fewer rows than this are bound by loads instead. */
  GRAIN_PRODUCTS = 200000,
  LOAD_BOUND_ROWS = 4,
  /* With this many rows a thread computes for far longer than its panels take to arrive. */
  OWN_ROWS = 48,
  /* Enough that a thread that is held up can be helped. */
  TASKS_PER_THREAD = 4,
  /* So many that one more or less does not matter. */
  UNFAIR_TASKS_PER_THREAD = 32,
};

static int64_t tile_start(const wk_gemm *gemm, int64_t tile) {
  return tile * gemm->tile_rows + wk_min(tile, gemm->taller_tiles);
}

static int64_t panel_row_bytes(const wk_gemm_routines *routines) {
  return routines->panel_width * routines->panel_element_size;
}

static int64_t panels_per_sweep(const wk_gemm_routines *routines, int64_t column_stride) {
  return column_stride == 1 ? wk_ceil_div(PACK_SWEEP_BYTES, panel_row_bytes(routines)) : 1;
}

static int64_t choose_block_depth(const wk_gemm *gemm) {
  bool streams = gemm->tiles == 1 && gemm->right_is_packed;
  int64_t limit = (streams ? STREAM_BYTES : RIGHT_BLOCK_BYTES) /
                  wk_max(panel_row_bytes(gemm->routines), WK_CACHE_LINE);
  limit = wk_max(limit, LEAST_DEPTH_LIMIT);
  if (gemm->depth <= limit) return wk_max(gemm->depth, 1);
  return wk_round_up(wk_run_length(gemm->depth, limit), 16);
}

/* Starts from the blocks that the cache calls for, and cuts them until the threads have equal
 * shares. */
static void divide_work(wk_gemm *gemm, int64_t batch, int threads) {
  const wk_gemm_routines *routines = gemm->routines;
  int64_t tiles = gemm->tiles, panels = gemm->panels;
  int64_t tile_bytes = WK_GEMM_TILE_ROWS * gemm->block_depth * routines->element_size;
  int64_t down = wk_ceil_div(tiles, wk_ceil_div(LEFT_BLOCK_BYTES, tile_bytes)), across = 1;

  double products = (double)wk_max(gemm->rows, LOAD_BOUND_ROWS) * (double)gemm->columns *
                    (double)wk_max(gemm->depth, 1);
  double affordable = products * (double)batch / GRAIN_PRODUCTS;
  int64_t wanted = threads == 1 ? 1 : (int64_t)threads * TASKS_PER_THREAD;
  if (affordable < (double)wanted) wanted = (int64_t)affordable;
  /* With enough rows to pay for reading all of the right operand, each thread keeps its own, and
   * so finds them in its cache from one layer to the next. */
  bool shares_rows = wanted >= threads && batch == 1 && gemm->rows / threads >= OWN_ROWS;
  if (shares_rows) down = wk_min(wk_round_up(down, threads), tiles);
  while (wanted > 1 && (down < tiles || across < panels)) {
    /* Otherwise they share out the columns, and so each reads only its part of the right operand,
     * unless the left one is much the larger. */
    bool is_tall = gemm->rows / down > 2 * gemm->columns / across && gemm->rows > gemm->columns;
    bool cuts_rows = across == panels || (is_tall && down < tiles);
    int64_t tasks = batch * down * across;
    bool is_fair = (cuts_rows || shares_rows ? tasks : batch * across) % threads == 0;
    if (tasks >= wanted && (is_fair || tasks >= UNFAIR_TASKS_PER_THREAD * threads)) break;
    down += cuts_rows;
    across += !cuts_rows;
  }
  /* A thread joins the neighbouring blocks that it claims, so thinner ones cost next to nothing. */
  if (wanted > 1) {
    int64_t thinner = panels / gemm->panels_at_once;
    if (across % threads == 0) thinner -= thinner % threads;
    across = wk_max(across, thinner);
  }
  gemm->row_blocks = down;
  gemm->column_blocks = across;
  gemm->column_blocks_at_once = across % threads == 0 && !shares_rows ? across / threads : across;
  gemm->tasks = down * across;
  double grain = GRAIN_PRODUCTS * (double)gemm->tasks / products;
  gemm->grain = wk_max((int64_t)grain, 1);
}

void wk_gemm_prepare(wk_gemm *gemm, int64_t batch, int threads) {
  const wk_gemm_routines *routines = gemm->routines;
  /* Even tiles: 16 rows are 6 + 5 + 5, since a last tile of one or two would idle the FMA units. */
  gemm->tiles = wk_ceil_div(gemm->rows, WK_GEMM_TILE_ROWS);
  gemm->tile_rows = gemm->rows / gemm->tiles;
  gemm->taller_tiles = gemm->rows % gemm->tiles;
  gemm->panels = wk_ceil_div(gemm->columns, routines->panel_width);
  gemm->block_depth = choose_block_depth(gemm);
  int64_t sweep = gemm->right_is_packed ? 1 : panels_per_sweep(routines, gemm->right_strides[1]);
  gemm->panels_at_once = wk_min(gemm->panels, sweep);
  divide_work(gemm, batch, threads);

  int64_t right_bytes = gemm->panels_at_once * gemm->block_depth * panel_row_bytes(routines);
  gemm->right_scratch = gemm->right_is_packed ? 0 : wk_align((size_t)right_bytes);

  gemm->packs_left = gemm->left_strides[1] != 1 && gemm->depth > 1;
  int64_t left_rows = wk_ceil_div(gemm->tiles, gemm->row_blocks) * WK_GEMM_TILE_ROWS;
  int64_t left_bytes = left_rows * gemm->block_depth * routines->element_size;
  gemm->scratch = gemm->right_scratch + (gemm->packs_left ? (size_t)left_bytes : 0);
}

/* One task, at one block of its depth. */
typedef struct block {
  const wk_gemm *gemm;
  const wk_gemm_data *data;
  int64_t first_tile, tile_count, first_row;
  int64_t first_panel, end_panel;
  int64_t start; /* in depth */
  bool is_last;
  const char *left;
  const char *addend; /* the caller's at first, and then the sums so far */
  wk_gemm_tile tile;  /* what all its tiles have in common */
} block;

static void multiply_panel(block *work, int64_t panel) {
  const wk_gemm *gemm = work->gemm;
  const wk_gemm_routines *routines = gemm->routines;
  wk_gemm_tile *tile = &work->tile;
  const char *bias = work->start == 0 ? work->data->bias : NULL;
  int64_t size = routines->element_size, column = panel * routines->panel_width;
  bool activates = work->is_last && gemm->activation.kind != WK_ACTIVATION_NONE && !tile->clamp;

  tile->columns = wk_min(routines->panel_width, gemm->columns - column);
  tile->column_bias = bias && !gemm->bias_is_per_row ? bias + column * size : NULL;
  wk_gemm_tile_fn *const *by_height =
      2 * tile->columns > routines->panel_width ? routines->tile : routines->half_tile;
  for (int64_t i = 0, row = work->first_row; i < work->tile_count; i++, row += tile->rows) {
    tile->rows = gemm->tile_rows + (work->first_tile + i < gemm->taller_tiles);
    tile->left = work->left + (row - work->first_row) * tile->left_stride * size;
    tile->output = (char *)work->data->output + (row * tile->output_stride + column) * size;
    if (work->addend) tile->addend = work->addend + (row * tile->addend_stride + column) * size;
    if (gemm->bias_is_per_row) tile->row_bias = bias ? bias + row * size : NULL;
    by_height[tile->rows - 1](tile);
    if (activates)
      wk_gemm_kernels()->activate(&gemm->activation, tile->output, tile->output_stride, tile->rows,
                                  tile->columns);
    tile->prefetch += (uintptr_t)(tile->prefetch_step * tile->depth);
  }
}

static void multiply_packed_panels(block *work) {
  const wk_gemm *gemm = work->gemm;
  wk_gemm_tile *tile = &work->tile;
  int64_t row_bytes = panel_row_bytes(gemm->routines), panel_bytes = gemm->depth * row_bytes;
  const char *panels = (const char *)work->data->right + work->start * row_bytes;
  /* The tiles of a panel each fetch their share of the one that comes next. */
  tile->prefetch_step =
      work->tile_count == 1 ? row_bytes : wk_ceil_div(row_bytes, work->tile_count);
  for (int64_t panel = work->first_panel; panel < work->end_panel; panel++) {
    tile->panel = panels + panel * panel_bytes;
    int64_t ahead = work->tile_count == 1 ? STREAM_PREFETCH_BYTES : panel_bytes;
    if (panel + 1 == work->end_panel && !work->is_last)
      ahead = (work->first_panel - panel) * panel_bytes + tile->depth * row_bytes;
    else if (panel + 1 == work->end_panel && work->tile_count > 1)
      ahead -= work->start * row_bytes; /* where the next task begins */
    tile->prefetch = (uintptr_t)tile->panel + (uintptr_t)ahead;
    multiply_panel(work, panel);
  }
}

static void pack_and_multiply_panels(block *work, char *scratch) {
  const wk_gemm *gemm = work->gemm;
  const wk_gemm_routines *routines = gemm->routines;
  wk_matrix source = {.rows = work->tile.depth,
                      .row_stride = gemm->right_strides[0],
                      .column_stride = gemm->right_strides[1]};
  work->tile.prefetch = (uintptr_t)scratch;
  for (int64_t first = work->first_panel; first < work->end_panel; first += gemm->panels_at_once) {
    int64_t count = wk_min(gemm->panels_at_once, work->end_panel - first),
            column = first * routines->panel_width;
    int64_t offset = work->start * source.row_stride + column * source.column_stride;
    source.data = (const char *)work->data->right + offset * routines->panel_element_size;
    source.columns = wk_min(count * routines->panel_width, gemm->columns - column);
    routines->pack_right(scratch, routines->panel_width, &source);
    for (int64_t i = 0; i < count; i++) {
      work->tile.panel = scratch + i * source.rows * panel_row_bytes(routines);
      multiply_panel(work, first + i);
    }
  }
}

/* Finds the block's part of the left operand, and copies it if its rows are not contiguous. */
static void locate_left(block *work, char *scratch) {
  const wk_gemm *gemm = work->gemm;
  int64_t offset = work->first_row * gemm->left_strides[0] + work->start * gemm->left_strides[1];
  work->left = (const char *)work->data->left + offset * gemm->routines->element_size;
  work->tile.left_stride = gemm->left_strides[0];
  if (!gemm->packs_left) return;
  int64_t rows = tile_start(gemm, work->first_tile + work->tile_count) - work->first_row;
  wk_matrix source = {work->left, rows, work->tile.depth, gemm->left_strides[0],
                      gemm->left_strides[1]};
  gemm->routines->pack_left(scratch + gemm->right_scratch, source.columns, &source);
  work->left = scratch + gemm->right_scratch;
  work->tile.left_stride = source.columns;
}

/* Computes one block of rows, in the column blocks from `across` up to `end_across`. */
static void multiply_blocks(const wk_gemm *gemm, const wk_gemm_data *data, int64_t down,
                            int64_t across, int64_t end_across, void *scratch) {
  block work = {.gemm = gemm, .data = data, .addend = data->addend};
  work.first_tile = wk_run_start(gemm->tiles, gemm->row_blocks, down);
  work.tile_count = wk_run_start(gemm->tiles, gemm->row_blocks, down + 1) - work.first_tile;
  work.first_row = tile_start(gemm, work.first_tile);
  work.first_panel = wk_run_start(gemm->panels, gemm->column_blocks, across);
  work.end_panel = wk_run_start(gemm->panels, gemm->column_blocks, end_across);
  work.tile.output_stride = gemm->output_stride;
  work.tile.addend_stride = gemm->addend_stride;
  while (!work.is_last) {
    work.tile.depth = wk_min(gemm->block_depth, gemm->depth - work.start);
    work.is_last = work.start + work.tile.depth == gemm->depth;
    if (work.is_last && gemm->activation.kind == WK_ACTIVATION_CLAMP)
      work.tile.clamp = &gemm->activation;
    locate_left(&work, scratch);
    if (gemm->right_is_packed)
      multiply_packed_panels(&work);
    else
      pack_and_multiply_panels(&work, scratch);
    work.start += work.tile.depth;
    work.addend = data->output;
    work.tile.addend_stride = gemm->output_stride;
  }
}

void wk_gemm_run_tasks(const wk_gemm *gemm, const wk_gemm_data *data, int64_t begin, int64_t end,
                       void *scratch) {
  /* Consecutive tasks, which one thread takes, cross its share of the columns and then go down. */
  for (int64_t share = gemm->column_blocks_at_once, count; begin < end; begin += count) {
    int64_t line = begin / share, across = line / gemm->row_blocks * share + begin % share;
    count = wk_min(share - begin % share, end - begin);
    multiply_blocks(gemm, data, line % gemm->row_blocks, across, across + count, scratch);
  }
}

size_t wk_gemm_packed_size(const wk_gemm_routines *routines, int64_t depth, int64_t columns) {
  return (size_t)wk_ceil_div(columns, routines->panel_width) * (size_t)depth *
         (size_t)panel_row_bytes(routines);
}

typedef struct pack_job {
  const wk_gemm_routines *routines;
  const wk_matrix *right;
  char *packed;
  int64_t task_columns;
} pack_job;

static void pack_task(void *context, int64_t task, int thread) {
  (void)thread;
  const pack_job *job = context;
  int64_t column = task * job->task_columns, size = job->routines->panel_element_size;
  wk_matrix part = *job->right;
  part.data = (const char *)part.data + column * part.column_stride * size;
  part.columns = wk_min(job->task_columns, part.columns - column);
  job->routines->pack_right(job->packed + column * part.rows * size, job->routines->panel_width,
                            &part);
}

void wk_gemm_pack(const wk_gemm_routines *routines, const wk_matrix *right, void *packed,
                  wk_pool *pool) {
  if (right->rows == 0) return;
  int64_t panels = wk_max(PACK_TASK_BYTES / (right->rows * panel_row_bytes(routines)),
                          PACK_TASK_SWEEPS * panels_per_sweep(routines, right->column_stride));
  pack_job job = {routines, right, packed, panels * routines->panel_width};
  wk_parallel(pool, wk_ceil_div(right->columns, job.task_columns), pack_task, &job);
}
