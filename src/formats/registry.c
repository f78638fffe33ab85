#include "formats/registry.h"

#include "base/path.h"
#include "formats/foreign.h"

#include <fnmatch.h>

bool formats_probe(struct store *store, const struct source *source, struct location *location,
                   struct bid *bid, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct probe probe = {.store = store, .source = source, .arena = arena};
    *location = (struct location){.store = store};
    *bid = (struct bid){0};
    if (!probe_start(&probe, &scratch, error))
        return false;
    for (size_t i = 0; all_formats[i] && bid->certainty != CERTAINTY_SURE; i++) {
        struct bid offer = {0};
        if (all_formats[i]->probe && !all_formats[i]->probe(&probe, &offer, error))
            return false;
        if (offer.certainty > bid->certainty) {
            *bid = offer;
            location->format = all_formats[i];
        }
    }
    location->path = arena_copy(arena, span_of(bid->whole ? bid->whole : source->path), error);
    location->directory = bid->whole_is_directory ? location->path : NULL;
    return location->path;
}

bool formats_own_name(struct span name)
{
    for (size_t i = 0; all_formats[i]; i++)
        if (all_formats[i]->owns_name && all_formats[i]->owns_name(name))
            return true;
    return false;
}

bool formats_is_companion(struct span name)
{
    for (size_t i = 0; all_formats[i]; i++)
        if (all_formats[i]->is_companion && all_formats[i]->is_companion(name))
            return true;
    return false;
}

static bool matches(const char *const *patterns, const char *name, int flags)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, name, flags) == 0)
            return true;
    return false;
}

bool is_named_as(const char *const *patterns, const char *path)
{
    return matches(patterns, path_name(path), 0);
}

const struct format *formats_by_name(const char *path)
{
    for (size_t i = 0; all_formats[i]; i++) {
        const struct file_names *names = &all_formats[i]->names;
        if (is_named_as(names->models, path) || is_named_as(names->shared, path))
            return all_formats[i];
    }
    return NULL;
}

bool formats_know_extension(const char *path)
{
    const char *name = path_name(path);
    for (size_t i = 0; all_formats[i]; i++) {
        const struct file_names *names = &all_formats[i]->names;
        if (matches(names->models, name, FNM_CASEFOLD) ||
            matches(names->shared, name, FNM_CASEFOLD) ||
            matches(names->others, name, FNM_CASEFOLD))
            return true;
    }
    return has_foreign_extension(name);
}

struct fault formats_name_misplaced(struct span head)
{
    const char *meaning = name_archive(head);
    for (size_t i = 0; all_formats[i] && !meaning; i++)
        if (all_formats[i]->recognize)
            meaning = all_formats[i]->recognize(head);
    if (!meaning)
        return name_foreign(head);
    return (struct fault){.code = ERROR_UNSUPPORTED, .message = meaning};
}

const struct writer *formats_writer_for(const char *destination, const struct model *original,
                                        struct error *error)
{
    for (size_t i = 0; all_formats[i]; i++) {
        const struct format *format = all_formats[i];
        const struct writer *writer =
            format->writer_for ? format->writer_for(destination, original) : NULL;
        if (writer)
            return writer;
    }
    error_set(error, ERROR_UNSUPPORTED,
              "cannot write %s, since smfs does not write %s files; end the name in .safetensors "
              "or .npz, or in .ckpt for a TensorFlow checkpoint",
              destination, strrchr(destination, '.'));
    return NULL;
}

const struct serving_checks *formats_serving_checks(void)
{
    const struct format *const *format = all_formats;
    while (!(*format)->serving)
        format++;
    return (*format)->serving;
}

const char *formats_name_of(enum framework framework)
{
    const struct format *const *format = all_formats;
    while ((*format)->framework != framework)
        format++;
    return (*format)->name;
}
