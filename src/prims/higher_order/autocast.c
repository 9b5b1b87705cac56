/* torch.autocast. An exported region holds no casts, so a mode makes them, by PyTorch's policy for
 * the device on which the program was exported. */
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "tensor/tree.h"

/* Operators by name, without namespace or overload. Those that promote their operands need no
 * entry, since they do that anyway, unless they insist on one dtype. */
typedef struct policy {
  const char *lowered; /* run in the region's dtype */
  const char *full;    /* run in float32 */
  const char *widest;  /* run in float32 if any operand is */
} policy;

/* With the composite operators that reach these inside PyTorch. */
#define PRODUCTS                                                                                   \
  "_convolution addbmm addmm baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc "              \
  "conv_transpose1d conv_transpose2d conv_transpose3d einsum linalg_matmul linalg_multi_dot "      \
  "linalg_vecdot linear matmul mm prelu scaled_dot_product_attention "
#define LOSSES                                                                                     \
  "binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy_loss "                     \
  "hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss " \
  "multilabel_margin_loss nll_loss nll_loss2d nll_loss_nd poisson_nll_loss smooth_l1_loss "        \
  "soft_margin_loss triplet_margin_loss "

static const policy cpu_policy = {
    .lowered = PRODUCTS "_addmm_activation _native_multi_head_attention inner lstm "
                        "mkldnn_rnn_layer tensordot",
    .full =
        LOSSES "_grid_sampler_2d_cpu_fallback _lu_with_info adaptive_avg_pool3d "
               "adaptive_max_pool3d avg_pool3d binary_cross_entropy cdist cholesky "
               "cholesky_inverse cholesky_solve ctc_loss fake_quantize_per_tensor_affine fft_fft "
               "fft_fft2 fft_fftn fft_hfft fft_ifft fft_ifft2 fft_ifftn fft_ihfft fft_irfft "
               "fft_irfft2 fft_irfftn fft_rfft fft_rfft2 fft_rfftn fractional_max_pool2d "
               "fractional_max_pool3d geqrf grid_sampler grid_sampler_2d grid_sampler_3d inverse "
               "linalg_cholesky linalg_cholesky_ex linalg_cond linalg_eig linalg_eigh "
               "linalg_eigvals linalg_eigvalsh linalg_householder_product linalg_inv "
               "linalg_inv_ex linalg_lstsq linalg_matrix_rank linalg_qr linalg_solve linalg_svd "
               "linalg_svdvals linalg_tensorinv linalg_tensorsolve lu_solve max_pool3d "
               "max_unpool2d max_unpool3d multilabel_margin_loss_forward nanquantile orgqr ormqr "
               "pinverse polar prod quantile reflection_pad1d reflection_pad2d replication_pad1d "
               "replication_pad2d replication_pad3d stft svd trace triangular_solve "
               "view_as_complex",
    .widest = "index_copy",
};

static const policy gpu_policy = {
    .lowered = PRODUCTS "_scaled_dot_product_flash_attention addmv addr convolution gru gru_cell "
                        "lstm lstm_cell mv rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell",
    .full =
        LOSSES "_upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d "
               "_upsample_nearest_exact2d _upsample_nearest_exact3d acos asin cdist cosh "
               "cosine_similarity cumprod cumsum dist erfinv exp expm1 frobenius_norm group_norm "
               "layer_norm linalg_matrix_norm linalg_vector_norm log log10 log1p log2 log_softmax "
               "logsumexp native_layer_norm norm nuclear_norm pdist pow prod reciprocal renorm "
               "rms_norm rsqrt sinh softmax softplus sum tan upsample_bicubic2d "
               "upsample_bilinear2d upsample_linear1d upsample_nearest1d upsample_nearest2d "
               "upsample_nearest3d upsample_trilinear3d",
    .widest = "bilinear cross dot grid_sampler index_put scatter_add tensordot vdot",
};

typedef struct region {
  wk_mode mode;
  const policy *policy;
  wk_dtype dtype;
} region;

static bool is_castable(wk_box value) {
  return value.kind == WK_BOX_TENSOR && !value.tensor->is_number &&
         wk_dtype_is_floating(value.tensor->geo.dtype) && value.tensor->geo.dtype != WK_FLOAT64;
}

static wk_box cast_leaf(void *dtype, wk_box leaf) {
  return is_castable(leaf) ? WK_CALL("aten::to.dtype", leaf, wk_box_int(*(wk_dtype *)dtype)) : leaf;
}

/* False if the operator runs on its operands as they are. */
static bool choose_dtype(const region *r, const wk_op *op, const wk_box *args, int count,
                         wk_dtype *dtype) {
  if (strncmp(op->schema->name, "aten::", strlen("aten::")) != 0 || wk_schema_writes(op->schema))
    return false;
  const char *name = op->schema->base_name + strlen("aten::");
  if (wk_words_contain(r->policy->lowered, name)) return *dtype = r->dtype, true;
  *dtype = WK_FLOAT32;
  if (wk_words_contain(r->policy->full, name)) return true;
  for (int i = 0; i < count; i++)
    if (is_castable(args[i]) && args[i].tensor->geo.dtype == WK_FLOAT32)
      return wk_words_contain(r->policy->widest, name);
  return false;
}

static wk_box run_region(const wk_args *args);

/* What such an operator calls is still inside the region, unless it opens one of its own. */
static bool calls_back(const wk_op *op) {
  if (!op->primitive || op->primitive->run == run_region) return false;
  for (int i = 0; i < op->schema->parameter_count; i++)
    if (op->schema->parameters[i].type->kind == WK_TYPE_CALLABLE) return true;
  return false;
}

static wk_box intercept(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  region *r = (region *)mode;
  if (calls_back(op)) {
    region inner = *r;
    wk_mode_push(&inner.mode);
    wk_box result = op->primitive->run(&(wk_args){args, count, op, op->primitive->tag});
    wk_mode_pop();
    return result;
  }
  wk_dtype dtype;
  if (!choose_dtype(r, op, args, count, &dtype)) return wk_op_call(op, args, count);
  wk_box cast = wk_tree_map(wk_box_tuple(args, count), cast_leaf, &dtype);
  return wk_box_ok(cast) ? wk_op_call(op, cast.list->at, count) : WK_INVALID;
}

/* An enclosing region is off while this runs, since its hook made the call. */
static wk_box run_region(const wk_args *args) {
  enum { DEVICE, DTYPE, ENABLED, CACHE, BODY, OPERANDS };
  bool on_cpu = strcmp(args->at[DEVICE].string->text, "cpu") == 0,
       enabled = args->at[ENABLED].boolean;
  region r = {{intercept}, on_cpu ? &cpu_policy : &gpu_policy, on_cpu ? WK_BFLOAT16 : WK_FLOAT16};
  if (!wk_unbox_dtype(args->at[DTYPE], &r.dtype)) return WK_INVALID;
  /* On the CPU, PyTorch turns the region off for a dtype that is not a narrow one. */
  if (on_cpu && wk_dtype_widened(r.dtype) == r.dtype) enabled = false;
  if (enabled) wk_mode_push(&r.mode);
  wk_box results =
      wk_callable_call(args->at[BODY].callable, args->at + OPERANDS, args->count - OPERANDS);
  if (enabled) wk_mode_pop();
  return results;
}

const wk_primitive wk_autocast_primitives[] = {
    {"higher_order::wrap_with_autocast(str device_type, ScalarType? dtype, bool enabled, "
     "bool? cache_enabled, Callable body, ...) -> ...",
     run_region},
    {0},
};
