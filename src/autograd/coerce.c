#include "autograd/coerce.h"

#include "base/error.h"

/* As in "TwoTensor(Tensor, Tensor)". */
static void describe_class(wk_text *out, const wk_tensor *tensor) {
  const wk_wrapper *wrapper = tensor->wrapper;
  wk_text_printf(out, "%s", wrapper ? wrapper->subclass->name : "Tensor");
  for (int i = 0; wrapper && i < wrapper->count; i++) {
    wk_text_printf(out, i ? ", " : "(");
    describe_class(out, wrapper->tensors[i]);
  }
  if (wrapper) wk_text_printf(out, ")");
}

static wk_tensor *refuse(const wk_tensor *gradient, const wk_tensor *output) {
  wk_text expected = {0}, given = {0};
  describe_class(&expected, output);
  describe_class(&given, gradient);
  wk_fail(WK_ERR_ARGUMENT,
          "the backward pass expects a gradient with the class and metadata of its output, %s, but "
          "was given %s, which no coercion hook converts",
          wk_text_string(&expected), wk_text_string(&given));
  wk_text_free(&expected);
  wk_text_free(&given);
  return NULL;
}

wk_tensor *wk_gradient_coerce(wk_tensor *gradient, wk_tensor *output) {
  if (wk_tensors_same_class(gradient, output)) return gradient;
  const wk_subclass *classes[] = {wk_tensor_subclass(gradient), wk_tensor_subclass(output)};
  for (int i = 0; i < WK_COUNT(classes); i++) {
    const wk_subclass *asked = classes[i];
    if (!asked || !asked->coerce || (i > 0 && asked == classes[0])) continue;
    wk_tensor *converted = asked->coerce(asked->user, gradient, output);
    if (wk_failed()) return NULL;
    if (converted && wk_tensors_same_class(converted, output) &&
        wk_geometry_same_sizes(&converted->geo, &output->geo))
      return converted;
  }
  return refuse(gradient, output);
}
