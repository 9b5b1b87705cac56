/* Writing users' text so that it stays text in a terminal, in JSON and in Graphviz. */
#include <string.h>

#include "cli.h"

static bool is_control(char c) { return (unsigned char)c < ' ' || c == 0x7f; }

void append_plain(wk_text *out, const char *text) {
  for (; *text; text++)
    if (is_control(*text) && *text != '\n' && *text != '\t')
      wk_text_printf(out, "\\x%02x", *text);
    else
      wk_text_append(out, text, 1);
}

void append_json(wk_text *out, const char *text) {
  if (text)
    wk_text_quoted(out, text, strlen(text));
  else
    wk_text_printf(out, "null");
}

/* For use between double quotes, where Graphviz also expands backslashes and HTML entities. */
void append_dot(wk_text *out, const char *text) {
  for (; *text; text++)
    if (*text == '"' || *text == '\\')
      wk_text_printf(out, "\\%c", *text);
    else if (*text == '&')
      wk_text_printf(out, "&amp;");
    else
      wk_text_append(out, is_control(*text) ? " " : text, 1);
}

void append_bytes(wk_text *out, double bytes) {
  static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB"};
  int unit = 0;
  for (; bytes >= 1000 && unit < WK_COUNT(units) - 1; unit++) bytes /= 1000;
  wk_text_printf(out, "%.*f %s", unit > 0, bytes, units[unit]);
}
