/* Any set of keys gets distinct, valid paths, and no tensor takes another's reserved names. */
#include "support/bundle_writer.h"
#include "support/check.h"
#include "support/files.h"
#include "support/random.h"
#include "support/tree_reading.h"

#include <unistr.h>

#define MOST_KEYS 40

/* Few enough that keys often collide. */
static void add_word(struct buffer *key)
{
    static const char *const words[] = {"w",
                                        "w",
                                        "w",
                                        "w~2",
                                        "w~3",
                                        "",
                                        "%",
                                        ".",
                                        "..",
                                        "-",
                                        "%2E",
                                        "key",
                                        "dtype",
                                        "shape",
                                        "é",
                                        "stats",
                                        "shape~2",
                                        "\xff\n",
                                        "value.raw",
                                        "value.npy",
                                        "value.new",
                                        "\\",
                                        "@",
                                        "ATTRIBUTES",
                                        ".ATTRIBUTES",
                                        "OPTIMIZER_SLOT",
                                        ".OPTIMIZER_SLOT",
                                        "VARIABLE_VALUE"};
    static const char *const endings[] = {".npy", ".txt", ".svg", "~2", "~2.npy"};
    static const char *const fillers[] = {"x", "€", "%"};
    if (random_below(12)) {
        buffer_add_text(key, RANDOM_ITEM(words));
    } else {
        const char *filler = RANDOM_ITEM(fillers);
        size_t count = *filler == 'x' ? 245 + random_below(12) : 82 + random_below(5);
        while (count--)
            buffer_add_text(key, filler);
    }
    if (!random_below(40))
        buffer_add_char(key, '\0');
    while (!random_below(4))
        buffer_add_text(key, RANDOM_ITEM(endings));
}

/* Often an earlier key with more after it. */
static struct span random_key(const struct span *earlier, size_t count, struct arena *arena)
{
    static const char *const tails[] = {".npy", ".txt", ".svg", "~2",
                                        "/.ATTRIBUTES/VARIABLE_VALUE"};
    AUTO(buffer_free) struct buffer key = {0};
    if (count && random_below(3))
        buffer_add_span(&key, earlier[random_below(count)]);
    else
        add_word(&key);
    if (key.size < 600 && random_below(2)) {
        buffer_add_char(&key, '/');
        add_word(&key);
    }
    if (!random_below(3))
        buffer_add_text(&key, RANDOM_ITEM(tails));
    struct error error;
    struct span kept = buffer_span(&key);
    assert_succeeds(arena_keep(arena, &kept, &error));
    return kept;
}

/* A bundle's header has the empty key, and its slices have those that start with NUL. */
static bool is_usable(struct span key, const struct span *earlier, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (span_equal(key, earlier[i]))
            return false;
    return key.size && key.data[0];
}

/* Each tensor is a scalar that holds its own number. */
static size_t write_random_keys(const char *prefix)
{
    AUTO(arena_free) struct arena arena = {0};
    struct bundle_writer writer = {0};
    struct span keys[MOST_KEYS];
    size_t wanted = 1 + random_below(MOST_KEYS);
    for (uint64_t count = 0; count < wanted;) {
        keys[count] = random_key(keys, count, &arena);
        if (is_usable(keys[count], keys, count)) {
            bundle_add(&writer, keys[count], DTYPE_INT64, (struct shape){0}, &count);
            count++;
        }
    }
    bundle_write(&writer, prefix);
    return wanted;
}

static void check_components(struct span path)
{
    const char *shown = path.data;
    require(!u8_check((const uint8_t *)path.data, path.size), "%s is not UTF-8", shown);
    for (size_t i = 0; i < path.size; i++)
        require((uint8_t)path.data[i] >= ' ' && path.data[i] != '\\', "%s has a bad byte", shown);
    struct span name;
    for (size_t at = 0; span_next_part(path, '/', &at, &name);)
        require(name.size && name.size + strlen(".npy") <= NAME_MAX && !strchr(".-=+@", *name.data),
                "%s has a bad component", shown);
}

static uint64_t number_at_end(struct tree *tree, const char *before, const char *path,
                              const char *after)
{
    AUTO(buffer_free) struct buffer name = {0};
    buffer_printf(&name, "%s%s%s", before, path, after);
    AUTO(buffer_free) struct buffer content = tree_content(tree, buffer_text(&name));
    uint64_t number;
    require(content.size >= sizeof number, "%s is too short", buffer_text(&name));
    memcpy(&number, content.data + content.size - sizeof number, sizeof number);
    return number;
}

static void check_not_reserved(const char *path, const char *owner)
{
    static const char *const inside[] = {"key", "dtype", "shape", "stats", NULL};
    static const char *const beside[] = {".npy", ".txt", ".svg", NULL};
    if (!span_starts_with(span_of(path), owner))
        return;
    const char *rest = path + strlen(owner);
    struct span next = span_before(span_of(rest + (*rest == '/')), '/');
    /* A number at its end takes a name out of value.* as well. */
    bool is_value = span_starts_with(next, "value.") && !span_contains(next, "~");
    require(*rest == '/' ? !span_among(next, inside) && !is_value : !span_among(next, beside),
            "%s takes a name that %s reserves", path, owner);
}

struct census {
    size_t directories; /* under variables/ or by-name/ */
    size_t flat_files;
};

static void count_file(void *context, struct tree *tree, const char *path, node_id id)
{
    static const char *const nested[] = {"variables", "by-name", NULL};
    static const char *const flat[] = {"npy", "text", "plots", NULL};
    struct census *census = context;
    struct span view = span_before(span_of(path), '/');
    census->directories += span_among(view, nested) && span_ends_with(span_of(path), "/value.raw");
    census->flat_files += span_among(view, flat);
}

static void check_tree(struct tree *tree, size_t key_count)
{
    AUTO(buffer_free) struct buffer table = tree_content(tree, "variables.tsv");
    const char *paths[MOST_KEYS];
    bool is_seen[MOST_KEYS] = {0};
    size_t count = 0;
    buffer_text(&table);
    char *rest = table.data;
    strsep(&rest, "\n");
    for (char *row; (row = strsep(&rest, "\n")) && *row; count++) {
        require(count < key_count, "there are more rows than keys");
        const char *path = paths[count] = strsep(&row, "\t");
        require(!count || strcmp(paths[count - 1], path) < 0, "%s is out of order", path);
        check_components(span_of(path));
        uint64_t number = number_at_end(tree, "variables/", path, "/value.raw");
        require(number < key_count && !is_seen[number], "%s is another tensor", path);
        is_seen[number] = true;
        assert_int_equal(number_at_end(tree, "npy/", path, ".npy"), number);
        for (size_t owner = 0; owner < count; owner++)
            check_not_reserved(path, paths[owner]);
    }
    assert_int_equal(count, key_count);

    struct error error;
    struct census census = {0};
    assert_succeeds(tree_walk(tree, count_file, &census, &error));
    assert_int_equal(census.directories, 2 * key_count);
    assert_int_equal(census.flat_files, 3 * key_count);
}

static void any_keys_get_distinct_valid_paths(void **state)
{
    struct path prefix = scratch_path("names");
    for (int round = 0; round < 2000; round++) {
        size_t key_count = write_random_keys(prefix.text);
        struct error error;
        AUTO(tree_release) struct tree *tree = tree_of(prefix.text, &error);
        assert_succeeds(tree);
        check_tree(tree, key_count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {SEEDED_TEST(any_keys_get_distinct_valid_paths)};
    return cmocka_run_group_tests(tests, scratch_create, scratch_remove);
}
