/* Views: operators that give a tensor's storage another geometry, and launch nothing.
 *
 * Where PyTorch refuses a view because of the tensor's strides, Wick copies instead. An exported
 * graph was valid for the strides that PyTorch had, and inputs here may come with others. */
#include "base/error.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "tensor/wrapper.h"

/* The tag of an operator that changes its argument's geometry, as transpose_ does. */
enum { IN_PLACE = 1 };

static wk_tensor *self_of(const wk_args *args) { return args->at[0].tensor; }

/* Makes `tensor` refer to the same elements as `view`. */
static wk_box become(wk_tensor *tensor, wk_tensor *view) {
  if (!view || !wk_tensor_check_plain(tensor) || !wk_tensor_check_plain(view)) return WK_INVALID;
  wk_storage *old = tensor->storage;
  tensor->storage = wk_retain(view->storage);
  tensor->geo = view->geo;
  wk_release(old);
  return wk_box_tensor(tensor);
}

static wk_box finish(const wk_args *args, const wk_geometry *geo) {
  wk_tensor *view = wk_tensor_view(self_of(args), geo);
  return args->tag == IN_PLACE ? become(self_of(args), view) : wk_box_tensor(view);
}

static wk_box detach(const wk_args *args) {
  wk_tensor *self = self_of(args);
  if (args->tag != IN_PLACE) return wk_box_tensor(wk_tensor_alias(self));
  /* Threads share a weight, which has no history, so it must stay untouched. */
  if (wk_tensor_is_tracked(self)) wk_tensor_set_history(self, NULL, 0);
  return args->at[0];
}

static void remove_dim(wk_geometry *geo, int dim) {
  geo->rank--;
  for (int d = dim; d < geo->rank; d++) {
    geo->sizes[d] = geo->sizes[d + 1];
    geo->strides[d] = geo->strides[d + 1];
  }
}

static bool insert_dim(wk_geometry *geo, int dim, int64_t size, int64_t stride) {
  if (geo->rank == WK_MAX_RANK)
    return wk_fail(WK_ERR_UNSUPPORTED, "a tensor may have at most %d dimensions", WK_MAX_RANK);
  for (int d = geo->rank++; d > dim; d--) {
    geo->sizes[d] = geo->sizes[d - 1];
    geo->strides[d] = geo->strides[d - 1];
  }
  geo->sizes[dim] = size;
  geo->strides[dim] = stride;
  return true;
}

/* A distance that overflows is one that no element is at: its dimension has one element at most,
 * or the view is empty. So any value serves in its place. */
static int64_t distance(int64_t start, int64_t steps, int64_t stride) {
  int64_t span, end;
  return wk_mul_fits(steps, stride, &span) && wk_add_fits(start, span, &end) ? end : start;
}

static bool has_dimensions(const wk_geometry *geo) {
  return geo->rank > 0 || wk_fail(WK_ERR_ARGUMENT, "the tensor has no dimensions");
}

static wk_box alias(const wk_args *args) { return finish(args, &self_of(args)->geo); }

/* Replaces a size of -1, and checks that the sizes hold as many elements as `geo`. */
static bool infer_sizes(const wk_geometry *geo, int rank, int64_t *sizes) {
  int64_t numel = wk_geometry_numel(geo), known = 1;
  int unknown = -1;
  bool valid = true;
  for (int d = 0; d < rank && valid; d++) {
    if (sizes[d] == -1 && unknown < 0)
      unknown = d;
    else
      valid = sizes[d] >= 0 && wk_mul_fits(known, sizes[d], &known);
  }
  if (!valid || (unknown < 0 ? known != numel : known == 0 || numel % known != 0))
    return wk_fail(WK_ERR_ARGUMENT, "cannot give the sizes %s to a tensor of sizes %s",
                   wk_ints_text(rank, sizes).text, wk_sizes_text(geo).text);
  if (unknown >= 0) sizes[unknown] = numel / known;
  return true;
}

static wk_box reshape(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(args->at[1], sizes);
  if (rank < 0 || !infer_sizes(&geo, rank, sizes)) return WK_INVALID;
  if (wk_geometry_reshape(&geo, rank, sizes)) return finish(args, &geo);
  if (!wk_geometry_init(&geo, geo.dtype, rank, sizes)) return WK_INVALID;
  return wk_box_tensor(wk_tensor_view(wk_tensor_clone(self_of(args)), &geo));
}

static wk_box permute(const wk_args *args) {
  const wk_geometry *from = &self_of(args)->geo;
  wk_geometry geo = *from;
  int64_t dims[WK_MAX_RANK];
  int count = wk_unbox_ints(args->at[1], dims);
  if (count < 0) return WK_INVALID;
  uint32_t seen = 0;
  for (int d = 0; d < count; d++) {
    int dim;
    if (!wk_wrap_dim(dims[d], from->rank, &dim)) return WK_INVALID;
    seen |= 1u << dim;
    geo.sizes[d] = from->sizes[dim];
    geo.strides[d] = from->strides[dim];
  }
  if (count != from->rank || seen != (1u << count) - 1)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "%s is not a permutation of %d dimensions",
                       wk_ints_text(count, dims).text, from->rank);
  return finish(args, &geo);
}

static wk_box swap_dims(const wk_args *args, int64_t first, int64_t second) {
  const wk_geometry *from = &self_of(args)->geo;
  wk_geometry geo = *from;
  int a, b;
  if (!wk_wrap_dim(first, geo.rank, &a) || !wk_wrap_dim(second, geo.rank, &b)) return WK_INVALID;
  geo.sizes[a] = from->sizes[b];
  geo.sizes[b] = from->sizes[a];
  geo.strides[a] = from->strides[b];
  geo.strides[b] = from->strides[a];
  return finish(args, &geo);
}

static wk_box transpose(const wk_args *args) {
  return swap_dims(args, args->at[1].integer, args->at[2].integer);
}

static wk_box transpose_matrix(const wk_args *args) {
  int rank = self_of(args)->geo.rank;
  if (rank > 2)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected at most 2 dimensions, but got %d", rank);
  return swap_dims(args, 0, -1);
}

static wk_box expand(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(args->at[1], sizes);
  if (rank < 0) return WK_INVALID;
  for (int d = 0; d < rank; d++) {
    int old = d - (rank - geo.rank);
    if (sizes[d] == -1 && old >= 0) sizes[d] = geo.sizes[old];
  }
  return wk_geometry_expand(&geo, rank, sizes) ? finish(args, &geo) : WK_INVALID;
}

/* As Python reads the bound of a slice. */
static int64_t slice_bound(wk_box bound, int64_t size, int64_t when_none) {
  if (wk_box_is_none(bound)) return when_none;
  return bound.integer < 0 ? wk_max(bound.integer + size, 0) : wk_min(bound.integer, size);
}

static wk_box slice(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int dim;
  if (!has_dimensions(&geo) || !wk_wrap_dim(args->at[1].integer, geo.rank, &dim)) return WK_INVALID;
  int64_t size = geo.sizes[dim], step = args->at[4].integer;
  if (step <= 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the step must be positive, but is %lld", (long long)step);
  int64_t start = slice_bound(args->at[2], size, 0), end = slice_bound(args->at[3], size, size);
  geo.offset = distance(geo.offset, start, geo.strides[dim]);
  geo.sizes[dim] = wk_ceil_div(wk_max(end - start, 0), step);
  geo.strides[dim] = distance(0, step, geo.strides[dim]);
  return finish(args, &geo);
}

static wk_box select_index(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int dim;
  if (!has_dimensions(&geo) || !wk_wrap_dim(args->at[1].integer, geo.rank, &dim)) return WK_INVALID;
  int64_t size = geo.sizes[dim], index = args->at[2].integer;
  if (index < -size || index >= size)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "index %lld is out of range for size %lld in dimension %d",
                       (long long)index, (long long)size, dim);
  geo.offset = distance(geo.offset, index < 0 ? index + size : index, geo.strides[dim]);
  remove_dim(&geo, dim);
  return finish(args, &geo);
}

static wk_box squeeze(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  uint32_t named = UINT32_MAX;
  if (args->count > 1 && !wk_unbox_dims(args->at[1], geo.rank, &named)) return WK_INVALID;
  for (int d = geo.rank - 1; d >= 0; d--)
    if (geo.sizes[d] == 1 && (named >> d & 1)) remove_dim(&geo, d);
  return finish(args, &geo);
}

static wk_box unsqueeze(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int dim;
  if (!wk_wrap_dim(args->at[1].integer, geo.rank + 1, &dim)) return WK_INVALID;
  int64_t stride = dim < geo.rank ? distance(0, geo.sizes[dim], geo.strides[dim]) : 1;
  return insert_dim(&geo, dim, 1, stride) ? finish(args, &geo) : WK_INVALID;
}

static wk_box as_strided(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  geo.rank = wk_unbox_ints(args->at[1], geo.sizes);
  int strides = wk_unbox_ints(args->at[2], geo.strides);
  if (geo.rank < 0 || strides < 0) return WK_INVALID;
  if (geo.rank != strides)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "got %d sizes but %d strides", geo.rank, strides);
  if (!wk_box_is_none(args->at[3])) geo.offset = args->at[3].integer;
  return finish(args, &geo);
}

static wk_box unfold(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int dim;
  if (!wk_wrap_dim(args->at[1].integer, geo.rank, &dim)) return WK_INVALID;
  int64_t window = args->at[2].integer, step = args->at[3].integer;
  int64_t size = geo.rank ? geo.sizes[dim] : 1, stride = geo.rank ? geo.strides[dim] : 1;
  if (window < 0 || window > size || step <= 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot take windows of %lld, %lld apart, from size %lld",
                       (long long)window, (long long)step, (long long)size);
  geo.sizes[dim] = distance(1, (size - window) / step, 1);
  geo.strides[dim] = distance(0, step, stride);
  return insert_dim(&geo, geo.rank, window, stride) ? finish(args, &geo) : WK_INVALID;
}

static wk_box diagonal(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  int rows, columns;
  if (!wk_wrap_dim(args->at[2].integer, geo.rank, &rows) ||
      !wk_wrap_dim(args->at[3].integer, geo.rank, &columns))
    return WK_INVALID;
  if (rows == columns)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a diagonal needs two dimensions, but both are %d", rows);
  int64_t offset = wk_max(args->at[1].integer, -INT64_MAX);
  int64_t first_row = wk_max(-offset, 0), first_column = wk_max(offset, 0);
  int64_t size = wk_max(wk_min(geo.sizes[rows] - first_row, geo.sizes[columns] - first_column), 0);
  int64_t stride = distance(geo.strides[rows], 1, geo.strides[columns]);
  if (size > 0) {
    geo.offset = distance(geo.offset, first_row, geo.strides[rows]);
    geo.offset = distance(geo.offset, first_column, geo.strides[columns]);
  }
  remove_dim(&geo, (int)wk_max(rows, columns));
  remove_dim(&geo, (int)wk_min(rows, columns));
  return insert_dim(&geo, geo.rank, size, stride) ? finish(args, &geo) : WK_INVALID;
}

/* Whether each row of `tensor` is a run of whole, aligned elements of `size` bytes. */
static bool rows_hold(const wk_tensor *tensor, int size) {
  const wk_geometry *geo = &tensor->geo;
  int last = geo->rank - 1;
  int64_t ratio = wk_max(size / wk_dtype_size(geo->dtype), 1);
  if (geo->sizes[last] > 1 && geo->strides[last] != 1) return false;
  for (int d = 0; d < last; d++)
    if (geo->sizes[d] > 1 && geo->strides[d] % ratio != 0) return false;
  return geo->offset % ratio == 0 && (uintptr_t)tensor->storage->data % (size_t)size == 0;
}

/* The same bytes as another dtype. The last dimension grows or shrinks with the element. */
static wk_tensor *reinterpret(wk_tensor *tensor, wk_dtype dtype) {
  if (!tensor) return NULL;
  int from = wk_dtype_size(tensor->geo.dtype), to = wk_dtype_size(dtype);
  int last = tensor->geo.rank - 1;
  if (from != to && (last < 0 || distance(0, tensor->geo.sizes[last], from) % to != 0))
    return wk_fail_null(WK_ERR_ARGUMENT, "cannot view %s of sizes %s as %s",
                        wk_dtype_name(tensor->geo.dtype), wk_sizes_text(&tensor->geo).text,
                        wk_dtype_name(dtype));
  if (from != to && !rows_hold(tensor, to) && !(tensor = wk_tensor_clone(tensor))) return NULL;
  wk_geometry geo = tensor->geo;
  geo.dtype = dtype;
  if (from != to) {
    for (int d = 0; d < last; d++) geo.strides[d] = distance(0, geo.strides[d], from) / to;
    geo.offset = distance(0, geo.offset, from) / to;
    geo.sizes[last] = distance(0, geo.sizes[last], from) / to;
    geo.strides[last] = 1;
  }
  return wk_tensor_view(tensor, &geo);
}

static wk_box view_dtype(const wk_args *args) {
  wk_dtype dtype;
  if (!wk_dtype_from_number(args->at[1].integer, &dtype)) return WK_INVALID;
  return wk_box_tensor(reinterpret(self_of(args), dtype));
}

static wk_box view_as_real(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  if (!wk_dtype_check(geo.dtype, WK_SET_COMPLEX) || !insert_dim(&geo, geo.rank, 1, 1))
    return WK_INVALID;
  return wk_box_tensor(reinterpret(wk_tensor_view(self_of(args), &geo), wk_dtypes[geo.dtype].real));
}

static wk_box view_as_complex(const wk_args *args) {
  wk_geometry geo = self_of(args)->geo;
  if (!wk_dtype_check(geo.dtype, WK_DTYPE_BIT(WK_FLOAT32) | WK_DTYPE_BIT(WK_FLOAT64)))
    return WK_INVALID;
  if (geo.rank == 0 || geo.sizes[geo.rank - 1] != 2)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the last of the sizes %s must be 2",
                       wk_sizes_text(&geo).text);
  wk_tensor *pairs = reinterpret(self_of(args), wk_dtype_promote(geo.dtype, WK_COMPLEX64));
  if (!pairs) return WK_INVALID;
  geo = pairs->geo;
  geo.rank--;
  return wk_box_tensor(wk_tensor_view(pairs, &geo));
}

static bool lay_out(wk_geometry *geo, wk_box format) {
  if (wk_box_is_none(format) || format.integer == WK_CONTIGUOUS_FORMAT) return true;
  if (!wk_format_is_channels_last(format.integer, geo->rank))
    return wk_fail(WK_ERR_ARGUMENT, "memory format %lld does not apply to the sizes %s",
                   (long long)format.integer, wk_sizes_text(geo).text);
  wk_geometry_lay_out_channels_last(geo);
  return true;
}

/* Storage never grows. A tensor that outgrows its own moves to a new one, with what it held, and so
 * parts from its other views. Elements that PyTorch leaves uninitialised are zero. */
static wk_box resize(const wk_args *args) {
  wk_tensor *self = self_of(args);
  wk_geometry geo;
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(args->at[1], sizes);
  if (rank < 0 || !wk_geometry_init(&geo, self->geo.dtype, rank, sizes) ||
      !lay_out(&geo, args->at[2]))
    return WK_INVALID;
  if (wk_box_is_none(args->at[2]) && wk_geometry_same_sizes(&geo, &self->geo)) return args->at[0];
  int64_t capacity = (int64_t)self->storage->bytes / wk_dtype_size(geo.dtype);
  int64_t held = wk_max(capacity - self->geo.offset, 0);
  if (wk_geometry_numel(&geo) <= held) {
    geo.offset = self->geo.offset;
    return finish(args, &geo);
  }
  wk_tensor *grown = wk_tensor_fill(wk_tensor_empty_strided(&geo), wk_box_int(0));
  wk_geometry kept = {.dtype = geo.dtype, .rank = 1, .sizes = {held}, .strides = {1}};
  wk_tensor *target = wk_tensor_view(grown, &kept);
  kept.offset = self->geo.offset;
  return wk_tensor_copy(target, wk_tensor_view(self, &kept)) ? become(self, grown) : WK_INVALID;
}

/* (self, source, offset, sizes, strides), where no strides mean row-major */
static wk_tensor *window_on_source(const wk_args *args) {
  wk_tensor *source = args->at[1].tensor;
  if (!wk_geometry_is_contiguous(&source->geo))
    return wk_fail_null(WK_ERR_ARGUMENT, "a source of sizes %s and strides %s is not contiguous",
                        wk_sizes_text(&source->geo).text,
                        wk_ints_text(source->geo.rank, source->geo.strides).text);
  wk_geometry geo;
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(args->at[3], sizes);
  if (rank < 0 || !wk_geometry_init(&geo, source->geo.dtype, rank, sizes)) return NULL;
  int strides = wk_unbox_ints(args->at[4], geo.strides);
  if (strides != 0 && strides != rank)
    return wk_fail_null(WK_ERR_ARGUMENT, "got %d sizes but %d strides", rank, strides);
  if (!wk_add_fits(source->geo.offset, args->at[2].integer, &geo.offset))
    return wk_fail_null(WK_ERR_ARGUMENT, "the offset %lld is too large",
                        (long long)args->at[2].integer);
  return wk_tensor_view(source, &geo);
}

static wk_box set_source(const wk_args *args) {
  wk_tensor *self = self_of(args),
            *source = args->count > 2 ? window_on_source(args) : args->at[1].tensor;
  if (!source) return WK_INVALID;
  if (source->geo.dtype != self->geo.dtype)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot set a tensor of %s to one of %s",
                       wk_dtype_name(self->geo.dtype), wk_dtype_name(source->geo.dtype));
  return become(self, source);
}

const wk_primitive wk_views_primitives[] = {
    {"aten::_unsafe_view", reshape},
    {"aten::alias", alias},
    {"aten::as_strided", as_strided},
    {"aten::as_strided_", as_strided, IN_PLACE},
    {"aten::detach", detach},
    {"aten::detach_", detach, IN_PLACE, WK_OP_METADATA_ONLY},
    {"aten::diagonal", diagonal},
    {"aten::expand", expand},
    {"aten::permute", permute},
    {"aten::reshape", reshape},
    {"aten::resize_", resize, IN_PLACE},
    {"aten::select.int", select_index},
    {"aten::set_.source_Tensor", set_source},
    {"aten::set_.source_Tensor_storage_offset", set_source},
    {"aten::slice.Tensor", slice},
    {"aten::squeeze", squeeze},
    {"aten::squeeze.dim", squeeze},
    {"aten::squeeze.dims", squeeze},
    {"aten::squeeze_", squeeze, IN_PLACE},
    {"aten::squeeze_.dim", squeeze, IN_PLACE},
    {"aten::squeeze_.dims", squeeze, IN_PLACE},
    {"aten::t", transpose_matrix},
    {"aten::t_", transpose_matrix, IN_PLACE},
    {"aten::transpose.int", transpose},
    {"aten::transpose_", transpose, IN_PLACE},
    {"aten::unfold", unfold},
    {"aten::unsqueeze", unsqueeze},
    {"aten::unsqueeze_", unsqueeze, IN_PLACE},
    {"aten::view", reshape},
    {"aten::view.dtype", view_dtype},
    {"aten::view_as_complex", view_as_complex},
    {"aten::view_as_real", view_as_real},
    {"prim::data", detach},
    {0},
};
