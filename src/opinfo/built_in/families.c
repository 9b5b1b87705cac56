#include "opinfo/built_in/families.h"

void wk_opinfo_add_built_ins(wk_opinfo_db *db) {
  wk_opinfo_add_unary(db);
  wk_opinfo_add_binary(db);
  wk_opinfo_add_reductions(db);
  wk_opinfo_add_shapes(db);
  wk_opinfo_add_creation(db);
  wk_opinfo_add_indexing(db);
  wk_opinfo_add_products(db);
  wk_opinfo_add_quantized_weights(db);
  wk_opinfo_add_linalg(db);
  wk_opinfo_add_layers(db);
  wk_opinfo_add_images(db);
}
