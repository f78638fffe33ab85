#include "archive.h"

#include "archive/archive_tree.h"

#define MOST_VISITED 50

static bool read_source(void *source, uint64_t offset, void *out, size_t size, struct error *error)
{
    return region_read(whole_of(source), offset, out, size, VERIFY_AS_READ, error);
}

static void read_member(const struct archive *archive, const struct archive_member *member)
{
    AUTO(arena_free) struct arena arena = {0};
    struct error error = {0};
    budget_start_operation();
    const struct source *source = archive_open(archive, member, &arena, &error);
    if (source)
        require_consistent_reads(read_source, (void *)source, source->size);
    if (!source || !source_verify(source, &error))
        require_explained(&error);
}

/* Whatever a folder lists is found, and no name leads out of it. */
static void visit(const struct archive_tree *tree, const char *path, int *visits_left)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer names = {0};
    struct archive_place place = {0};
    struct error error = {0};
    REQUIRE(archive_tree_find(tree, path, strlen(path), false, &place, &error) && !place.rest);
    if (!place.member)
        REQUIRE(archive_tree_list(tree, buffer_span(&place.folder), &names, &arena, &error));
    else if (!archive_tree_find(tree, path, strlen(path), true, &place, &error))
        require_explained(&error);
    buffer_free(&place.folder);
    for (size_t i = 0; i < BUFFER_COUNT(&names, struct listed_name) && (*visits_left)-- > 0; i++) {
        struct span name = BUFFER_ITEMS(&names, struct listed_name)[i].name;
        REQUIRE(name.size && !span_is(name, "..") && !span_contains(name, "/"));
        visit(tree, arena_printf(&arena, &error, "%s/%s", path, name.data), visits_left);
    }
}

void fuzz_archive(archive_reader *read, struct span bytes)
{
    AUTO(arena_free) struct arena arena = {0};
    struct windowed_source file = windowed_source(bytes);
    struct error error = {0};
    struct archive_tree tree;
    budget_start_input();
    const struct archive *archive = read(&file.source, &arena, &error);
    if (!archive) {
        require_explained(&error);
        return;
    }
    for (size_t i = 0; i < MIN(archive->count, MOST_VISITED); i++)
        read_member(archive, &archive->members[i]);
    REQUIRE(archive_tree_build(&tree, archive, &arena, &error));
    visit(&tree, "", &(int){MOST_VISITED});
}
