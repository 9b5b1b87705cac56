/* The scripts under ops/, as the build embeds them. */
#pragma once

#include "script/script.h"

typedef struct wk_built_in_file {
  const char *module; /* "common" */
  const char *file;   /* "ops/common.py" */
  const unsigned char *text;
  wk_script *script; /* once it is outlined */
} wk_built_in_file;

/* Ends with a zeroed row. */
extern wk_built_in_file wk_built_in_files[];

/* Kept for the life of the process. */
wk_script *wk_built_in_script(wk_built_in_file *file);
/* The same by the name of the module. NULL, with no error, if there is none. */
wk_script *wk_built_in_module(const char *name, size_t length);
