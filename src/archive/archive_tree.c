#include "archive/archive_tree.h"

#include "base/escape.h"

#include <dirent.h>
#include <limits.h>

#define MOST_LINKS 40 /* as the kernel has it */

/* A folder's path ends in a slash. Most folders have no entry, and show only in longer paths. */
struct tree_entry {
    struct span path;
    const struct archive_member *member;
};

enum name_kind {
    NAME_FIT,
    NAME_IGNORED,
    NAME_STRAY
};

/* As tar and unzip do, takes an absolute name for one within the archive. */
static enum name_kind tidy_name(const struct archive *archive, const struct archive_member *member,
                                struct buffer *path)
{
    if (strlen(member->name.data) != member->name.size)
        return NAME_STRAY;
    const char *separators = archive->may_have_backslashes ? "/\\" : "/";
    for (const char *at = member->name.data; *(at += strspn(at, separators));) {
        struct span name = {at, strcspn(at, separators)};
        at += name.size;
        if (span_is(name, "..") || name.size > NAME_MAX)
            return NAME_STRAY;
        if (span_is(name, "__MACOSX") || span_starts_with(name, "._"))
            return NAME_IGNORED;
        if (span_is(name, "."))
            continue;
        buffer_add_span(path, name);
        buffer_add_char(path, '/');
    }
    if (!path->size)
        return NAME_IGNORED;
    path->size -= member->type != DT_DIR;
    return NAME_FIT;
}

/* Of two spellings of a name, the later member comes first, and so is the one found. */
static int entry_order(const void *a, const void *b)
{
    const struct tree_entry *first = a;
    const struct tree_entry *second = b;
    int order = span_compare(first->path, second->path);
    return order ? order : ORDER(second->member->offset, first->member->offset);
}

bool archive_tree_build(struct archive_tree *tree, const struct archive *archive,
                        struct arena *arena, struct error *error)
{
    struct tree_entry *entries = ARENA_NEW(arena, struct tree_entry, archive->count, error);
    if (!entries)
        return false;
    *tree = (struct archive_tree){archive, entries};
    AUTO(buffer_free) struct buffer path = {0};
    for (size_t i = 0; i < archive->count; i++) {
        struct tree_entry entry = {archive->members[i].name, &archive->members[i]};
        path.size = 0;
        enum name_kind kind = tidy_name(archive, entry.member, &path);
        if (kind == NAME_STRAY && !tree->stray) {
            error_set(error, ERROR_UNSUPPORTED,
                      "%s has a member named %s, which leaves the archive or cannot be a file's "
                      "name, and is ignored; take care if you unpack it",
                      archive->source->path, show(entry.path).text);
            if (!(tree->stray = arena_fault(arena, error)))
                return false;
        }
        if (kind != NAME_FIT)
            continue;
        if (!span_equal(entry.path, buffer_span(&path))) {
            entry.path = buffer_span(&path);
            if (!arena_keep(arena, &entry.path, error))
                return false;
        }
        entries[tree->count++] = entry;
    }
    sort_items(entries, tree->count, sizeof *entries, entry_order);
    return buffer_ok(&path, error);
}

static size_t first_from(const struct archive_tree *tree, struct span path)
{
    return span_lower_bound(path, tree->entries, tree->count, sizeof *tree->entries);
}

static bool lies_in(const struct archive_tree *tree, size_t entry, struct span folder)
{
    return entry < tree->count && span_has_prefix(tree->entries[entry].path, folder);
}

static bool read_target(const struct archive *archive, const struct archive_member *link,
                        struct buffer *target, struct error *error)
{
    if (link->target) {
        buffer_add_text(target, link->target);
        return true;
    }
    AUTO(arena_free) struct arena scratch = {0};
    char bytes[PATH_MAX];
    size_t size = MIN(link->size, sizeof bytes);
    const struct source *source = archive_open(archive, link, &scratch, error);
    if (!source || !region_read(whole_of(source), 0, bytes, size, VERIFY_FIRST, error))
        return false;
    buffer_add(target, bytes, size);
    return true;
}

struct tree_walk {
    const struct archive_tree *tree;
    const char *path; /* for messages */
    struct archive_place *place;
    int links_left;
    struct error *error;
};

static bool fail_absent(const struct tree_walk *walk)
{
    return fail(walk->error, ERROR_NOT_FOUND, "%s is not in the archive; check the path",
                walk->path);
}

static bool follow(struct tree_walk *walk, struct span path, bool follow_last);

static bool follow_link(struct tree_walk *walk, const struct archive_member *link)
{
    AUTO(buffer_free) struct buffer target = {0};
    if (!read_target(walk->tree->archive, link, &target, walk->error) ||
        !buffer_ok(&target, walk->error))
        return false;
    if (link->is_hard_link)
        walk->place->folder.size = 0;
    walk->place->member = NULL;
    bool may_lead_inside = walk->links_left-- > 0 &&
                           (link->is_hard_link || !span_starts_with(buffer_span(&target), "/"));
    if (may_lead_inside && follow(walk, buffer_span(&target), true) && !walk->place->rest)
        return true;
    if (may_lead_inside && !walk->place->rest && walk->error->code != ERROR_NOT_FOUND)
        return false;
    return fail(walk->error, ERROR_DAMAGED,
                "%s leads through a link to %s, which is not in the archive; pack the model again "
                "with the files that its links stand for (tar -h)",
                walk->path, show(buffer_span(&target)).text);
}

/* Where a folder and a file have one name, the folder counts. */
static bool enter(struct tree_walk *walk, struct span name)
{
    const struct archive_tree *tree = walk->tree;
    struct buffer *folder = &walk->place->folder;
    if (span_is(name, "..")) {
        if (!folder->size)
            return fail_absent(walk);
        folder->size--;
        folder->size -= span_after_last(buffer_span(folder), '/').size;
        return true;
    }
    buffer_add_span(folder, name);
    buffer_add_char(folder, '/');
    if (!buffer_ok(folder, walk->error))
        return false;
    struct span path = buffer_span(folder);
    if (lies_in(tree, first_from(tree, path), path))
        return true;
    const struct tree_entry *entry =
        span_search(span_head(path, path.size - 1), tree->entries, tree->count, sizeof *entry);
    folder->size -= name.size + 1;
    walk->place->member = entry ? entry->member : NULL;
    return entry || fail_absent(walk);
}

static bool follow(struct tree_walk *walk, struct span path, bool follow_last)
{
    struct archive_place *place = walk->place;
    struct span name;
    for (size_t at = 0; !place->member && span_next_part(path, '/', &at, &name);) {
        if (!name.size || span_is(name, "."))
            continue;
        if (!enter(walk, name))
            return false;
        size_t rest = path.size + 1 - at;
        if (place->member && place->member->type == DT_LNK && (rest || follow_last) &&
            !follow_link(walk, place->member))
            return false;
        place->rest = place->member ? rest : 0;
    }
    return true;
}

bool archive_tree_find(const struct archive_tree *tree, const char *path, size_t size,
                       bool follow_last, struct archive_place *place, struct error *error)
{
    struct tree_walk walk = {tree, path, place, MOST_LINKS, error};
    place->member = NULL;
    place->folder.size = place->rest = 0;
    return follow(&walk, (struct span){path + strlen(path) - size, size}, follow_last);
}

bool archive_tree_list(const struct archive_tree *tree, struct span folder, struct buffer *names,
                       struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer below = {0};
    for (size_t at = first_from(tree, folder); lies_in(tree, at, folder);) {
        const struct tree_entry *entry = &tree->entries[at++];
        struct span rest = span_from(entry->path, folder.size);
        struct listed_name listed = {span_before(rest, '/'), entry->member->type};
        if (!rest.size || (at > 1 && span_equal(entry[-1].path, entry->path)))
            continue;
        below.size = 0;
        buffer_add_span(&below, span_head(entry->path, folder.size + listed.name.size));
        buffer_add_char(&below, '/');
        if (!buffer_ok(&below, error))
            return false;
        if (listed.name.size < rest.size) {
            listed.type = DT_DIR;
            below.data[below.size - 1]++; /* the first path that is not below it */
            at = first_from(tree, buffer_span(&below));
        } else if (lies_in(tree, first_from(tree, buffer_span(&below)), buffer_span(&below))) {
            continue;
        }
        if (!arena_keep(arena, &listed.name, error))
            return false;
        BUFFER_PUSH(names, listed);
    }
    return buffer_ok(names, error);
}
