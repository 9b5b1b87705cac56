/* A convolution of an image that was padded with zeros pads it itself, as models from TensorFlow
 * and causal ones call for. The padded image is a buffer that is filled with zeros here and there,
 * and then has the original copied into it. */
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"
#include "prims/convolution.h"
#include "prims/image.h"

static bool is_zero_fill(const wk_record *record) {
  wk_match match;
  return wk_record_matches(record, "0", &match);
}

/* The copy into a temporary that otherwise has only zero fills before it, and one read after. */
static wk_record *interior_copy(const wk_buffer *padded) {
  if (padded->role != WK_BUFFER_TEMPORARY || padded->write_count < 2 ||
      padded->use_count != padded->write_count + 1)
    return NULL;
  wk_record *copy = NULL;
  int last_fill = -1, read = -1;
  for (const wk_use *use = padded->uses; use; use = use->next) {
    if (!wk_use_writes(use))
      read = use->record->time;
    else if (is_zero_fill(use->record))
      last_fill = (int)wk_max(last_fill, use->record->time);
    else if (!copy && wk_record_runs(use->record) && wk_record_is_copy(use->record))
      copy = use->record;
    else
      return NULL;
  }
  return copy && last_fill < copy->time && copy->time < read ? copy : NULL;
}

/* Adds to the window's padding how far `interior` lies from the start of the dense `whole`. */
static bool add_margins(wk_window *window, const wk_geometry *whole, const wk_geometry *interior) {
  if (interior->rank != whole->rank || interior->dtype != whole->dtype ||
      wk_geometry_numel(interior) == 0)
    return false;
  for (int d = 0; d < whole->rank; d++) {
    int64_t size = whole->sizes[d],
            margin = size > 1 ? interior->offset / whole->strides[d] % size : 0;
    if (margin + interior->sizes[d] > size ||
        (interior->sizes[d] > 1 && interior->strides[d] != whole->strides[d]))
      return false;
    if (d < 2 ? interior->sizes[d] != size
              : (window->padding[WK_SPATIAL - whole->rank + d] += margin) > WK_WINDOW_LIMIT)
      return false;
  }
  return true;
}

/* The copy now makes the convolution's input, and a later pass may remove it. */
static bool absorb(wk_trace *trace, wk_record *convolution) {
  wk_view input = wk_record_view(convolution, WK_PRODUCT_INPUT, convolution->time);
  /* The copy to channels-last, if there is one, must die with the padded image. */
  const wk_record *maker = wk_view_maker(&input, &wk_elementwise_kernel);
  if (maker && wk_record_is_copy(maker) && wk_buffer_sole_read(input.buffer) &&
      wk_geometry_equal(&maker->geo[0], &input.window))
    input = wk_record_view(maker, 1, maker->time);
  wk_record *copy = interior_copy(input.buffer);
  wk_convolution_params params = *(const wk_convolution_params *)convolution->call.params;
  if (!copy || !wk_window_covers(&input.window, input.buffer->bytes) ||
      !add_margins(&params.window, &input.window, &copy->geo[0]))
    return true;

  wk_geometry image = copy->geo[0];
  image.offset = 0;
  wk_geometry_lay_out_channels_last(&image);
  wk_buffer *unpadded = wk_trace_add_buffer(trace, WK_BUFFER_TEMPORARY, &image);
  wk_draft draft;
  wk_draft_copy(&draft, copy);
  wk_draft_set(&draft, 0, unpadded, &image);
  if (!unpadded || !wk_record_rewrite(trace, copy, &draft)) return false;
  wk_draft_copy(&draft, convolution);
  wk_draft_set(&draft, WK_PRODUCT_INPUT, unpadded, &image);
  draft.call.params = &params;
  return wk_record_rewrite(trace, convolution, &draft);
}

bool wk_trace_absorb_padding(wk_trace *trace) {
  for (int time = 0; time < trace->records.count; time++) {
    wk_record *record = trace->records.at[time];
    if (wk_record_runs(record) && record->call.kernel == &wk_convolution_kernel &&
        !absorb(trace, record))
      return false;
  }
  return true;
}
