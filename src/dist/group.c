/* Making, finding and freeing groups. */
#include "dist/group.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/system.h"
#include "dispatch/operator.h"
#include "program/api.h"
#include "program/startup.h"

enum { MAX_GROUPS = 1024, MESSAGE_LIMIT = 1 << 30 };

/* The open groups. Each lies at its id modulo MAX_GROUPS, and no id is used twice. */
static struct {
  wk_mutex mutex;
  _Atomic(wk_group *) at[MAX_GROUPS];
  uint64_t last_id;
} table = {.mutex = WK_MUTEX_INIT};

/* A group's own name is this and its id. */
#define OWN_PREFIX "wick."

static bool is_own_name(const char *name) {
  return strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
}

bool wk_group_fail_freed(void) { return wk_fail(WK_ERR_ARGUMENT, "the group has been freed"); }

/* With the mutex held. */
static wk_group *lookup(const char *name) {
  for (int i = 0; *name && i < MAX_GROUPS; i++) {
    wk_group *group = table.at[i];
    if (group && (!strcmp(group->name, name) || !strcmp(group->alias, name))) return group;
  }
  return NULL;
}

wk_group *wk_group_find(const char *name) {
  wk_lock(&table.mutex);
  wk_group *group = lookup(name);
  wk_unlock(&table.mutex);
  if (group) return group;
  if (is_own_name(name)) return wk_group_fail_freed(), NULL;
  return wk_fail_null(WK_ERR_ARGUMENT,
                      "no process group is named '%s': wk_group_set_name names one, and "
                      "`wick --shard` names all its ranks '0'",
                      name);
}

wk_group *wk_group_with_id(uint64_t id) {
  wk_group *group = table.at[id % MAX_GROUPS];
  if (group && group->id == id) return group;
  return wk_group_fail_freed(), NULL;
}

static void withdraw(wk_group *group) {
  wk_lock(&table.mutex);
  if (table.at[group->id % MAX_GROUPS] == group) table.at[group->id % MAX_GROUPS] = NULL;
  wk_unlock(&table.mutex);
}

static void finalize_group(void *self) { withdraw(self); }

/* All that can fail on one rank alone, so that it comes before the ranks meet. */
static wk_group *new_group(const wk_transport *transport) {
  wk_group *group = wk_object_new(sizeof *group, finalize_group);
  if (!group) return NULL;
  group->transport = transport;
  group->message_limit = MESSAGE_LIMIT;
  wk_lock(&table.mutex);
  for (int tried = 0; !group->id && tried < MAX_GROUPS; tried++)
    if (!table.at[++table.last_id % MAX_GROUPS]) group->id = table.last_id;
  snprintf(group->name, sizeof group->name, OWN_PREFIX "%" PRIu64, group->id);
  if (group->id) table.at[group->id % MAX_GROUPS] = group;
  wk_unlock(&table.mutex);
  return group->id ? group
                   : wk_fail_null(WK_ERR_MEMORY, "a process has at most %d groups", MAX_GROUPS);
}

/* `first` is the group itself for a new family. */
static wk_group *join(wk_group *group, const wk_link *link, wk_group *first) {
  group->link = *link;
  group->rank = link->rank;
  group->size = link->size;
  group->first = first;
  if (group != first) {
    group->next = first->next;
    first->next = group;
  }
  return group;
}

static wk_group *open_family(const wk_transport *transport, const int *communicator) {
  if (strcmp(transport->version, WK_VERSION) != 0)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "libwick_dist is of version %s, and Wick of %s",
                        transport->version, WK_VERSION);
  /* The ranks meet in this one, since some may fail to make the real one. */
  wk_group founders = {.transport = transport};
  wk_link link;
  if (!wk_group_check(&founders, transport->open(communicator, &link))) return NULL;
  wk_group *group = new_group(transport);
  if (wk_group_conclude(join(&founders, &link, &founders))) return join(group, &link, group);
  transport->close(&link);
  return NULL;
}

static wk_status make_first(const wk_transport *transport, const int *communicator,
                            wk_group **group) {
  wk_startup();
  wk_scope scope = wk_scope_begin();
  /* A rank that has failed already goes on, to tell the others. */
  wk_api_require(group, "group");
  wk_group *made =
      wk_api_require(transport, "transport") ? open_family(transport, communicator) : NULL;
  if (group) *group = wk_retain(made);
  return wk_api_end(scope);
}

wk_status wk_group_world(const wk_transport *transport, wk_group **group) {
  return make_first(transport, NULL, group);
}

wk_status wk_group_from_communicator(const wk_transport *transport, int communicator,
                                     wk_group **group) {
  return make_first(transport, &communicator, group);
}

wk_status wk_group_split(wk_group *group, int color, int key, wk_group **subgroup) {
  wk_scope scope = wk_scope_begin();
  if (wk_api_require(subgroup, "subgroup")) *subgroup = NULL;
  if (!wk_api_require(group, "group")) return wk_api_end(scope);
  wk_group *made = new_group(group->transport);
  wk_link link;
  if (wk_group_meet(group, &(wk_purpose){"wk_group_split"}) && subgroup &&
      wk_group_check(group, group->transport->split(&group->link, color, key, &link)) &&
      link.size > 0)
    *subgroup = wk_retain(join(made, &link, group->first));
  return wk_api_end(scope);
}

static void close_group(wk_group *group) {
  wk_group *first = group->first;
  while (group == first && first->next) close_group(first->next);
  for (wk_group *before = first; before; before = before->next)
    if (before->next == group) before->next = group->next;
  wk_group_check(group, group->transport->close(&group->link));
  group->first = group->next = NULL;
  withdraw(group);
  wk_dispatch_invalidate();
}

wk_status wk_group_free(wk_group *group) {
  if (group && group->first) {
    if (group->first->shared_error == wk_error_serial()) wk_error_take(NULL);
    if (!group->first->has_ended)
      wk_group_meet(group, &(wk_purpose){"wk_group_free", .leaves = true});
    close_group(group);
  }
  wk_release(group);
  return wk_error_take(NULL);
}

int wk_group_rank(const wk_group *group) { return group ? group->rank : 0; }

int wk_group_size(const wk_group *group) { return group ? group->size : 1; }

static bool set_alias(wk_group *group, const char *name) {
  size_t length = strlen(name);
  if (!group->first) return wk_group_fail_freed();
  if (is_own_name(name))
    return wk_fail(WK_ERR_ARGUMENT, "names that start with '" OWN_PREFIX "' are Wick's own: '%s'",
                   name);
  if (length == 0 || length >= sizeof group->alias)
    return wk_fail(WK_ERR_ARGUMENT, "a group's name has 1 to %zu bytes, not %zu",
                   sizeof group->alias - 1, length);
  wk_lock(&table.mutex);
  const wk_group *holder = lookup(name);
  bool is_free = !holder || holder == group;
  if (is_free) memmove(group->alias, name, length + 1);
  wk_unlock(&table.mutex);
  wk_dispatch_invalidate();
  return is_free || wk_fail(WK_ERR_ARGUMENT, "another group is named '%s'", name);
}

wk_status wk_group_set_name(wk_group *group, const char *name) {
  wk_error_take(NULL);
  if (wk_api_require(group, "group") && wk_api_require(name, "name")) set_alias(group, name);
  return wk_error_take(NULL);
}
