/* A path's variables. Each entry of the list has an index of all that are visible from it: a trie
 * on the hashes of their names, which shares all but one root-to-leaf path with the index before
 * it. */
#include "base/hash.h"
#include "script/compiler.h"

enum { BITS_PER_LEVEL = 2, BRANCHES = 1 << BITS_PER_LEVEL };

typedef struct wk_name_trie {
  const wk_variable *variable;
  const struct wk_name_trie *branches[BRANCHES];
} trie;

static uint64_t hash_name(const char *name) {
  wk_hash hash = {0};
  wk_hash_bytes(&hash, name, strlen(name));
  return hash.low;
}

const wk_variable *wk_variable_find(const wk_variable *variables, const char *name) {
  const trie *node = variables ? variables->index : NULL;
  for (uint64_t hash = hash_name(name); node; hash >>= BITS_PER_LEVEL) {
    if (wk_same_text(node->variable->name, name)) return node->variable;
    node = node->branches[hash % BRANCHES];
  }
  return NULL;
}

static bool add_to_index(wk_arena *arena, wk_variable *variable) {
  const trie **link = &variable->index;
  for (uint64_t hash = hash_name(variable->name);; hash >>= BITS_PER_LEVEL) {
    trie *copy = wk_arena_copy(arena, *link ? *link : &(trie){variable}, sizeof *copy);
    if (!copy) return false;
    *link = copy;
    if (wk_same_text(copy->variable->name, variable->name)) {
      copy->variable = variable;
      return true;
    }
    link = &copy->branches[hash % BRANCHES];
  }
}

static bool can_be_narrowed(const wk_value *value) {
  return wk_value_is(value, WK_TYPE_OPTIONAL) || wk_value_is(value, WK_TYPE_NUMBER) ||
         wk_value_is(value, WK_TYPE_ANY);
}

static void push_variable(wk_compiler *c, wk_variable given) {
  const wk_variable *older = c->path.variables;
  wk_variable *variable = wk_arena_copy(c->arena, &given, sizeof given);
  if (!variable) return;
  variable->older = older;
  variable->index = older ? older->index : NULL;
  variable->narrowable = can_be_narrowed(given.value) ? variable : wk_variable_narrowable(older);
  if (add_to_index(c->arena, variable)) c->path.variables = variable;
}

/* A name also marks a list as one that the script can reach again, and so may change. */
static void give_name(wk_value *value, const char *name) {
  if (value->name) return;
  value->name = name;
  const wk_node *tuple = wk_made_by(value, WK_NODE_TUPLE);
  for (int i = 0; name && tuple && i < tuple->inputs.count; i++)
    give_name(tuple->inputs.at[i], name);
}

void wk_variable_set(wk_compiler *c, const char *name, wk_value *value) {
  if (!value) return;
  if (!value->name) give_name(value, wk_arena_strndup(&c->graph->arena, name, strlen(name)));
  push_variable(c, (wk_variable){name, value});
}

void wk_variable_spoil(wk_compiler *c, const char *name, const char *problem) {
  push_variable(c, (wk_variable){name, .problem = problem});
}
