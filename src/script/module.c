/* Reads a file's top level: its functions, imports and constants. Nothing in it is run. */
#include "script/module.h"

#include "base/error.h"

static void finalize_script(void *self) {
  wk_script *script = self;
  for (int i = 0; i < script->functions.count; i++) {
    wk_release(script->functions.at[i]->graph);
    wk_release(script->functions.at[i]->signature);
  }
  wk_free(script->functions.at);
  wk_free(script->calls.at);
  wk_map_free(&script->globals);
  wk_arena_free(&script->arena);
  wk_box_release(script->storage);
  wk_mutex_destroy(&script->lock);
}

wk_script *wk_script_new(const char *file, wk_box storage) {
  wk_script *script = wk_object_new(sizeof *script, finalize_script);
  if (!script) return NULL;
  wk_mutex_init(&script->lock);
  script->file = file;
  script->storage = wk_box_retain(storage);
  return script;
}

static wk_global *declare(wk_script *script, wk_global global, wk_source source) {
  if (!global.name) return NULL;
  size_t length = strlen(global.name);
  wk_global *earlier = wk_map_get(&script->globals, global.name, length);
  if (earlier && !(earlier->imported && global.imported)) {
    wk_script_fail(source, "'%s' is defined twice in this file", global.name);
    return NULL;
  }
  global.script = script;
  wk_global *copy = wk_arena_copy(&script->arena, &global, sizeof global);
  return copy && wk_map_put(&script->globals, copy->name, length, copy) ? copy : NULL;
}

static bool declare_function(wk_script *script, wk_global global, wk_source source) {
  if (global.name && wk_same_text(global.name, "_")) return true; /* nothing can call it */
  wk_global *function = declare(script, global, source);
  return function && WK_PUSH(&script->functions, function);
}

bool wk_script_declare_function(wk_script *script, const char *name, wk_span text) {
  return declare_function(script, (wk_global){name, .text = text}, wk_span_source(text));
}

static bool declare_imports(wk_script *script, const wk_syntax *statement) {
  for (const wk_syntax *alias = statement->items; alias; alias = alias->next)
    if (!declare(script, (wk_global){alias->text, .imported = alias->left->text}, alias->source))
      return false;
  return true;
}

static bool declare_constants(wk_script *script, const wk_syntax *statement) {
  for (const wk_syntax *name = statement->items; name && statement->right; name = name->next) {
    if (name->kind != WK_SYNTAX_NAME)
      return wk_script_fail(name->source, "outside a function, only a name can be assigned to");
    if (!declare(script, (wk_global){name->text, .assignment = statement}, name->source))
      return false;
  }
  return true;
}

/* `if __name__ == "__main__":`, whose body is for Python alone. */
static bool is_main_guard(const wk_syntax *statement) {
  const wk_syntax *test = statement->test;
  return statement->kind == WK_SYNTAX_IF && test->kind == WK_SYNTAX_COMPARISON &&
         test->left->kind == WK_SYNTAX_NAME && wk_same_text(test->left->text, "__name__");
}

static bool declare_statement(wk_script *script, const wk_syntax *statement) {
  switch (statement->kind) {
    case WK_SYNTAX_FUNCTION:
      return declare_function(script, (wk_global){statement->text, .definition = statement},
                              statement->source);
    case WK_SYNTAX_IMPORT: return declare_imports(script, statement);
    case WK_SYNTAX_ASSIGN: return declare_constants(script, statement);
    case WK_SYNTAX_EXPRESSION:
      return statement->left->kind != WK_SYNTAX_CALL || WK_PUSH(&script->calls, statement->left);
    case WK_SYNTAX_PASS: return true;
    default:
      if (is_main_guard(statement)) return true;
      if (statement->kind == WK_SYNTAX_FOREIGN && wk_same_text(statement->text, "class"))
        return true;
      return wk_script_fail(statement->source, "this statement must be inside a function");
  }
}

static bool declare_text(wk_script *script, wk_span text) {
  wk_syntax *statement;
  if (!wk_parse_statements(text, &script->arena, &statement)) return false;
  for (; statement; statement = statement->next)
    if (!declare_statement(script, statement)) return false;
  return true;
}

wk_box wk_source_store(const char *file, const char *text, size_t length, wk_span *span) {
  wk_text stored = {0};
  wk_text_append(&stored, file, strlen(file) + 1);
  const char *end = text + length;
  if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
  for (const char *at; (at = memchr(text, '\r', (size_t)(end - text))); text = at + 1) {
    wk_text_append(&stored, text, (size_t)(at - text));
    if (at + 1 == end || at[1] != '\n') wk_text_append(&stored, "\n", 1);
  }
  wk_text_append(&stored, text, (size_t)(end - text));
  wk_box storage = stored.failed ? WK_INVALID : wk_box_string(stored.data, stored.length);
  wk_text_free(&stored);
  if (!wk_box_ok(storage)) return WK_INVALID;
  const char *name = storage.string->text, *start = name + strlen(name) + 1;
  *span = (wk_span){start, name + storage.string->length, name, start, 1};
  return storage;
}

wk_script *wk_script_parse(const char *file, const char *text, size_t length) {
  if (wk_failed()) return NULL;
  if (length > INT32_MAX || memchr(text, '\0', length))
    return wk_fail_null(WK_ERR_SCRIPT, "%s is not a script: it must be UTF-8 text", file);
  wk_span source;
  wk_box storage = wk_source_store(file, text, length, &source);
  wk_script *script = wk_box_ok(storage) ? wk_script_new(source.file, storage) : NULL;
  return script && declare_text(script, source) ? script : NULL;
}

const char *wk_next_line(const char *line) {
  line += strcspn(line, "\n");
  return *line ? line + 1 : line;
}

/* Declares the function at the start of `rest`, unparsed, and moves past it. */
static bool outline_function(wk_script *script, wk_span *rest) {
  const char *line = rest->start, *name = NULL;
  while (*line && !(name = wk_after_prefix(line, "def "))) line = wk_next_line(line);
  if (!name) return wk_script_fail(wk_span_source(*rest), "no function follows this decorator");
  do line = wk_next_line(line);
  while (*line && strchr(" )#\n", *line));

  wk_span text = *rest;
  text.end = line;
  wk_span_advance(rest, line);
  return wk_script_declare_function(
      script, wk_arena_strndup(&script->arena, name, strcspn(name, "(")), text);
}

/* Declares all that comes before the next function, and moves past it. */
static bool outline_others(wk_script *script, wk_span *rest) {
  wk_span others = *rest;
  others.end = others.start;
  while (*others.end && *others.end != '@' && !wk_after_prefix(others.end, "def "))
    others.end = wk_next_line(others.end);
  wk_span_advance(rest, others.end);
  return others.end == others.start || declare_text(script, others);
}

wk_script *wk_script_outline(const char *file, const char *text, wk_sibling_fn *find_sibling) {
  wk_script *script = wk_script_new(file, WK_NONE);
  if (!script) return NULL;
  script->find_sibling = find_sibling;
  for (wk_span rest = {text, NULL, file, text, 1}; *rest.start;)
    if (!outline_others(script, &rest) || (*rest.start && !outline_function(script, &rest)))
      return NULL;
  return script;
}

wk_global *wk_script_find_function(const wk_script *script, const char *name, size_t length) {
  wk_global *global = wk_map_get(&script->globals, name, length);
  return global && !global->imported && !global->assignment ? global : NULL;
}

const wk_syntax *wk_function_definition(wk_global *function) {
  wk_script *script = function->script;
  wk_lock(&script->lock);
  wk_syntax *parsed;
  if (!function->definition && (script->package ? wk_parse_serialized : wk_parse_statements)(
                                   function->text, &script->arena, &parsed))
    function->definition = parsed;
  const wk_syntax *definition = function->definition;
  wk_unlock(&script->lock);
  return definition;
}

int wk_script_function_count(const wk_script *script) { return script->functions.count; }

const char *wk_script_function_name(const wk_script *script, int index) {
  return script->functions.at[index]->name;
}

wk_graph *wk_script_compile(wk_script *script, const char *name, wk_schema **signature) {
  if (!script || wk_failed()) return NULL;
  wk_global *function = wk_script_find_function(script, name, strlen(name));
  if (!function)
    return wk_fail_null(WK_ERR_ARGUMENT, "%s has no function '%s'", script->file, name);
  if (!wk_function_compile(function, NULL)) return NULL;
  if (signature && !(*signature = wk_scope_adopt(wk_retain(function->signature)))) return NULL;
  return wk_scope_adopt(wk_retain(function->graph));
}
