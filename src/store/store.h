/* Where a model's files lie: below a path that the user gave, on disk or in archives. A path may go
 * on inside a zip, tar or tar.gz, as in "model.tar.gz/export/1". Whatever finds or opens a model
 * lists, examines and opens through here, which keeps it to regular files and within bounds. Any
 * thread may use a store. */
#pragma once

#include "io/listing.h"
#include "io/source.h"

#include <sys/stat.h>

struct store;

/* `is_shared` if other users will read its models, with this process's rights. What lies outside
 * the given folder, or the folder of the given file, is then denied unless everyone may read it. */
struct store *store_new(const char *given_path, bool is_shared, struct error *error);

/* Where a folder has its weights in several variants, such as "fp16": the one that is wanted, or
 * NULL for the usual one. Set it before the store is used; the text must outlive the store. */
void store_want_variant(struct store *store, const char *variant);
const char *store_variant(const struct store *store);

/* A store lives until its last holder has let go. Both take NULL. */
struct store *store_hold(struct store *store);
void store_drop(struct store *store);

/* For AUTO. */
void store_release(struct store **store);

/* For a store that is watched, with the given path made absolute: where that is now, if it has been
 * renamed and nothing has taken its name. The bounds move along. */
const char *store_follow(struct store *store, const char *path, struct arena *arena,
                         struct error *error);

/* An archive may be a model itself, as a .keras file is, so its own path stands for a file until
 * this is called, and then for a folder. Does nothing to a folder. Fails with ERROR_WRONG_KIND for
 * any other file. */
bool store_enter(struct store *store, const char *path, struct error *error);

/* Follows symbolic links. A file in an archive has the times of that, and an inode number of its
 * own. */
bool store_stat(struct store *store, const char *path, struct stat *status, struct error *error);
bool store_is_directory(struct store *store, const char *path);

/* Whether the path goes on inside an archive, or is one that has been entered. */
bool store_is_archived(struct store *store, const char *path);

/* Whether something has that name, even if it is a link that leads nowhere. */
bool store_has(struct store *store, const char *path);

/* Opens a regular file, which stays open until the arena is freed. */
const struct source *store_open(struct store *store, const char *path, struct arena *arena,
                                struct error *error);

/* The same for a file below a model's directory that is to be shown as it is. A link on disk is
 * followed only to a file of that model. For any other, returns NULL and sets `*link`, which starts
 * NULL, to its absolute target. */
const struct source *store_open_own(struct store *store, const char *directory, const char *name,
                                    const char **link, struct arena *arena, struct error *error);

bool store_list(struct store *store, const char *directory, struct listing *listing,
                struct arena *arena, struct error *error);

/* These follow symbolic links. */
bool listing_is_directory(const struct listing *listing, const struct listed_name *entry);
bool listing_is_file(const struct listing *listing, const struct listed_name *entry);

/* What is wrong with the archives that a path lies in. Either is NULL if nothing is. */
struct archive_faults {
    const struct fault *damage;
    const struct fault *stray_name;
};

bool store_archive_faults(struct store *store, const char *path, struct archive_faults *faults,
                          struct arena *arena, struct error *error);
