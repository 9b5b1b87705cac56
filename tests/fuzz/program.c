/* The target for whole programs: it loads one, and runs it with a plan and without. */
#include "fuzz.h"
#include "program/runner.h"
#include "tensor/number.h"

enum { USUAL_SIZE = 4, MOST_INPUTS = 64, MOST_ELEMENTS = 1 << 14 };

static int64_t choose(wk_extent extent) {
  return wk_min(wk_max(USUAL_SIZE, extent.min), extent.max);
}

/* Zeros and ones, which are also valid indices. `any_rank` is for a port that takes any. */
static bool make_input(const wk_port *port, int any_rank, wk_array *input) {
  bool any = port->rank == WK_NO_RANK;
  int rank = !any ? port->rank : port->kind == WK_KIND_TENSOR ? any_rank : 0;
  int64_t sizes[WK_MAX_RANK];
  for (int d = 0; d < rank; d++) sizes[d] = any ? USUAL_SIZE : choose(port->sizes[d]);
  wk_tensor *tensor = wk_tensor_empty(any ? WK_FLOAT32 : port->dtype, rank, sizes);
  if (!tensor || wk_tensor_numel(tensor) > MOST_ELEMENTS) return false;
  wk_dtype dtype = tensor->geo.dtype;
  char *data = wk_tensor_address(tensor);
  for (int64_t i = 0; i < wk_tensor_numel(tensor); i++)
    wk_element_store(dtype, data + i * wk_dtype_size(dtype), wk_box_bool(i % 3 != 1));
  if (port->kind == WK_KIND_NUMBER && port->sizes)
    wk_element_store(dtype, data, wk_box_int(choose(port->sizes[0])));
  *input = (wk_array){data, dtype, rank, tensor->geo.sizes};
  return true;
}

static void run(wk_program *program, const wk_array *inputs, int count, bool eager) {
  wk_runner_options options = {sizeof options, .eager = eager};
  wk_runner *runner = NULL;
  wk_status status = wk_runner_new(program, &options, &runner);
  int steps = 0;
  if (runner) wk_fuzz_confine(&runner->context, &steps);
  if (runner) status = wk_runner_run(runner, inputs, count);
  WK_FUZZ_REQUIRE(status != WK_ERR_INTERNAL);
  WK_FUZZ_REQUIRE(status != WK_OK || runner->outputs);
  for (int i = 0; i < wk_runner_output_count(runner); i++) wk_fuzz_touch(runner->outputs->at[i]);
  /* The second run meets whatever state the first has left. */
  if (status == WK_OK) WK_FUZZ_REQUIRE(wk_runner_run(runner, inputs, count) != WK_ERR_INTERNAL);
  wk_runner_free(runner);
}

void wk_fuzz_entry(wk_blob *input, const char *entry) {
  wk_load_options options = {sizeof options, entry};
  wk_program *program = NULL;
  wk_status status = wk_program_load_memory(input->data, input->size, &options, &program);
  WK_FUZZ_REQUIRE(status != WK_ERR_INTERNAL && !program == (status != WK_OK));
  if (!wk_scope_adopt(program)) return;
  if (!wk_program_method(program)) wk_fuzz_touch(wk_pt2_sample_inputs(program->archive));
  wk_fuzz_forgive();

  wk_array inputs[MOST_INPUTS];
  int count = wk_program_count(program, WK_ROLE_INPUT), any_rank = 1 + (int)(input->size % 3);
  for (int i = 0; i < count; i++)
    if (i == MOST_INPUTS ||
        !make_input(wk_program_port(program, WK_ROLE_INPUT, i), any_rank, &inputs[i]))
      return;
  run(program, inputs, count, false);
  run(program, inputs, count, true);
}

void wk_fuzz_program(wk_blob *input) { wk_fuzz_entry(input, NULL); }
