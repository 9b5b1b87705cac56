#include "formats/custom_classes.h"

#include <string.h>

#include "base/error.h"

typedef struct custom_class {
  const char *name;
  wk_box (*restore)(wk_box state);
} custom_class;

static const custom_class classes[] = {
    {0},
};

wk_box wk_custom_class_restore(const char *name, wk_box state) {
  for (const custom_class *row = classes; row->name; row++) {
    if (strcmp(row->name, name) != 0) continue;
    wk_box object = row->restore(state);
    if (!wk_box_ok(object)) wk_error_prefix("an object of torch.classes.%s", name);
    return object;
  }
  return WK_FAIL_BOX(WK_ERR_UNSUPPORTED,
                     "it holds an object of the C++ class torch.classes.%s, which Wick lacks",
                     name);
}
