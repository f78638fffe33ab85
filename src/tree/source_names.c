#include "tree/source_names.h"

#include "base/path.h"

static bool names_clash(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a);
}

static const char *tail_of(const char *path, size_t components)
{
    const char *tail = path + strlen(path);
    for (; components && tail > path; components--)
        tail = memrchr(path, '/', (size_t)(tail - path));
    return tail + 1;
}

static bool tail_is_unique(const struct named_source *sources, size_t count, size_t self,
                           size_t components)
{
    const char *tail = tail_of(sources[self].path, components);
    for (size_t i = 0; i < count; i++)
        if (strcmp(sources[i].path, sources[self].path) != 0 &&
            strcmp(tail_of(sources[i].path, components), tail) == 0)
            return false;
    return true;
}

bool name_sources(struct named_source *sources, size_t count, struct arena *arena,
                  struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        size_t components = 1;
        while (!tail_is_unique(sources, count, i, components))
            components++;
        const char *tail = tail_of(sources[i].path, components);
        bool ends_empty = !*path_name(sources[i].path);
        if (!(sources[i].name =
                  count == 1 ? ""
                             : arena_printf(arena, error, "%s%s", tail, ends_empty ? "%" : "")))
            return false;
    }
    /* The same path twice, or one name that is a folder of another. */
    for (size_t i = count; i-- > 0;) {
        const char *plain = sources[i].name;
        for (size_t other = 0, number = 2; other < count; other++) {
            bool gives_way =
                other != i && names_clash(sources[i].name, sources[other].name) &&
                (sources[i].name != plain || path_is_within(sources[other].name, plain));
            if (!gives_way)
                continue;
            if (!(sources[i].name = arena_printf(arena, error, "%s~%zu", plain, number++)))
                return false;
            other = SIZE_MAX; /* start over */
        }
    }
    return true;
}
