/* A package from the inside: its classes, and what is known about their objects.
 *
 * Code is compiled on the hope that no attribute is ever assigned and no module is met through an
 * interface. What proves that wrong is noted here, and if code has relied on it, all is compiled
 * again. */
#pragma once

#include "script/module.h"
#include "script/package.h"

/* An interface is Any under another name, since any object may implement it. */
#define WK_INTERFACE_PREFIX "Interface:"

typedef enum wk_class_kind {
  WK_CLASS_PLAIN,
  WK_CLASS_MODULE,
  WK_CLASS_NAMED_TUPLE,
  WK_CLASS_ENUM, /* its objects have the attributes `name` and `value` */
  WK_CLASS_INTERFACE,
} wk_class_kind;

typedef struct wk_attribute {
  const char *name;
  int slot;            /* its place in an object, after the tag */
  wk_span text;        /* of its type; for a member of an enum, of its value */
  const wk_type *type; /* once that is read */
  wk_weight_role role; /* once its class has roles */
  wk_box shared;       /* the scalar that it holds in every module of the class, if there is one */
  bool folded;         /* code has taken that for a constant */
  bool changes;        /* it is assigned, or its items are */
} wk_attribute;

typedef WK_VECTOR(wk_attribute *) wk_attributes;

/* The lists of names that a module's class declares. */
enum { WK_PARAMETERS, WK_BUFFERS, WK_PRE_HOOKS, WK_HOOKS, WK_NAME_LISTS };

typedef struct wk_script_class {
  const char *name; /* "__torch__.torch.nn.modules.linear.Linear" */
  wk_class_kind kind;
  wk_box tag;          /* that name, as the first item of each object */
  const wk_type *type; /* once it is asked for */
  wk_attributes attributes, members;
  wk_map by_name;                              /* the attributes */
  wk_dict *members_by_name, *members_by_value; /* of an enum, once one is asked for */
  WK_VECTOR(const char *) methods;
  wk_span lists[WK_NAME_LISTS];
  bool has_roles;
  bool surveyed; /* an object of it has been seen */
  bool escapes;  /* one may be met through an interface */
} wk_script_class;

struct wk_package {
  wk_object object;
  wk_script *script; /* has each function by its qualified name, and each method as CLASS.NAME */
  int64_t version;
  wk_list *constants;
  WK_VECTOR(wk_script_class *) classes;
  wk_map by_name;
  int type_depth, failed_attempts;
  bool dispatched; /* code has relied on which classes escape */
  bool stale;      /* code has relied on something false */
};

/* Each is NULL, with no error, when there is none. */
wk_script_class *wk_package_class(const wk_package *package, const char *name);
wk_script_class *wk_class_of_type(const wk_package *package, const wk_type *type);
wk_script_class *wk_class_of_object(const wk_package *package, wk_box value);
wk_attribute *wk_class_attribute(const wk_script_class *owner, const char *name);
wk_global *wk_class_method(const wk_package *package, const wk_script_class *owner,
                           const char *name);

const wk_type *wk_class_type(wk_package *package, wk_script_class *owner);
const wk_type *wk_attribute_type(wk_package *package, wk_attribute *attribute);
/* The strings of one of its lists, as syntax. NULL if it is empty. */
const wk_syntax *wk_class_names(wk_package *package, const wk_script_class *owner, int list);
/* Marks the attributes that its lists name as parameters or buffers. */
bool wk_class_assign_roles(wk_package *package, wk_script_class *owner);
/* The member of an enum with this name; or, for a NULL name, with this value. */
wk_box wk_enum_member(wk_package *package, wk_script_class *owner, const char *name, wk_box value);

/* Spells a dotted name into `arena`. NULL, with no error, for any other expression. */
const char *wk_dotted_name(wk_arena *arena, const wk_syntax *node);
/* The type of the class that `node` names. NULL, with no error, if it names none. */
const wk_type *wk_package_named_type(wk_package *package, const wk_syntax *node);

/* Learns what the objects under `root` hold, and makes weights of their tensors. */
bool wk_package_survey(wk_package *package, wk_box root);
/* Forgets all compiled code. */
void wk_package_reset(wk_package *package);
