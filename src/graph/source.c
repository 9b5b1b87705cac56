/* Showing where in a script or a model an error arose. */
#include <string.h>

#include "base/error.h"
#include "graph/graph.h"

enum { MAX_SHOWN = 200 }; /* bytes of one line */

static void show_line(const char *text, int column) {
  int indent = (int)strspn(text, " \t");
  int length = (int)wk_min((int64_t)strcspn(text + indent, "\r\n"), MAX_SHOWN);
  if (length == 0) return;
  wk_error_note("    %.*s", length, text + indent);
  int before = column - 1 - indent, width = 0;
  if (before < 0 || before > length) return;
  /* Columns count bytes, and a terminal shows characters. */
  for (int i = 0; i < before; i++) width += (text[indent + i] & 0xc0) != 0x80;
  wk_error_note("    %*s^", width, "");
}

bool wk_error_locate(const wk_source *source) {
  bool in_module = source->module && *source->module;
  if (source->file)
    wk_error_note("  at %s:%d%s%s", source->file, source->line, in_module ? ", in " : "",
                  in_module ? source->module : "");
  else if (in_module)
    wk_error_note("  in %s", source->module);
  if (source->line_text) show_line(source->line_text, source->column);
  return false;
}
