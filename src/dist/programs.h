/* Programs that several ranks run together. */
#pragma once

#include "dist/group.h"
#include "program/program.h"

/* Collective. From now on the runs of the program, and of those derived from it, end with a meeting
 * of the group, so they fail on all ranks or on none. With `same_random_numbers`, the ranks'
 * unseeded runners draw alike, as they must where each repeats the others' work. With an error
 * pending, `program` may be NULL. */
bool wk_program_join(wk_program *program, wk_group *group, bool same_random_numbers);

/* Collective. If the file is a zip archive, the ranks that have opened the same one each checksum a
 * share of its stored members, and mark it as verified. With an error pending it may be NULL. */
bool wk_group_verify_archive(wk_group *group, wk_blob *file, const char *path);

/* Whether it was written for several ranks, and so calls collectives itself. */
bool wk_program_has_collectives(const wk_program *program);
/* Collective: fails unless the ranks' archives have the same weights, by their checksums. */
bool wk_program_compare_weights(const wk_program *program, wk_group *group);

/* Collective, also with an error pending: wk_program_load_in_group, once its options are read. */
wk_program *wk_program_read_in_group(const char *path, const wk_load_options *options,
                                     wk_group *group);
