/* Operator schemas in PyTorch's grammar:
 *   aten::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!) */
#pragma once

#include "base/arena.h"
#include "dispatch/type.h"

enum { WK_MAX_PARAMETERS = 48 };

typedef struct wk_parameter {
  const char *name; /* "" for an unnamed result */
  const wk_type *type;
  wk_box default_value; /* invalid when there is none */
  int fixed_length;     /* the N of int[N], for which one int stands for N; else 0 */
  bool keyword_only;
  /* The alias annotation, of the value or of a list's elements: a bit for each set, `a` being bit
   * 0. A result may alias the parameters with which it shares a bit. `*` is every bit. */
  uint32_t alias_sets;
  bool written;
} wk_parameter;

typedef struct wk_schema {
  wk_object object;
  wk_arena arena;
  const char *text;
  const char *name;      /* "aten::add.Tensor" */
  const char *base_name; /* "aten::add" */
  const char *overload;  /* "Tensor"; "" for the default one */
  int parameter_count, result_count;
  wk_parameter *parameters, *results;
  bool variadic;         /* `...` follows the parameters */
  bool variadic_results; /* `-> ...` */
  /* What a call returns: None, the one result, or a tuple; Any for variadic results. */
  const wk_type *result_type;
} wk_schema;

wk_schema *wk_schema_parse(const char *text, size_t length);

/* -1 when there is none of that name. */
int wk_schema_find_parameter(const wk_schema *schema, const char *name);
bool wk_schema_writes(const wk_schema *schema);
/* Whether some result is declared to be an argument, or a view of one. */
bool wk_schema_returns_alias(const wk_schema *schema);
bool wk_schema_takes_function(const wk_schema *schema);

/* Places positional and keyword arguments in `bound`, one per parameter, and fills in defaults.
 * `names` has a keyword or NULL for each argument. Not for variadic schemas. */
bool wk_schema_bind(const wk_schema *schema, const wk_box *args, const char *const *names,
                    int count, wk_box bound[WK_MAX_PARAMETERS]);

/* Checks an argument's type, making the conversions that PyTorch makes: a number to a wrapped
 * tensor, an int to a float, an int to int[N], a tuple to a list. */
wk_box wk_parameter_convert(const wk_parameter *parameter, wk_box value);
