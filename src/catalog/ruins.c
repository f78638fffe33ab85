#include "catalog/ruins.h"

#include "base/path.h"
#include "formats/foreign.h"
#include "formats/registry.h"

static struct span extension_of(const char *path)
{
    return span_after_last(span_of(path_name(path)), '.');
}

static bool is_ruin(const struct examined *file)
{
    const struct identity *identity = &file->identity;
    struct span name = span_of(path_name(file->path.data));
    if (identity->location.format || identity->is_archive || formats_is_companion(name))
        return false;
    struct span extension = extension_of(name.data);
    if (span_among(extension, WORDS("safetensors", "keras", "h5", "hdf5", "tflite", "onnx", "npz")))
        return true;
    /* These names are given to other files too. */
    bool is_void =
        identity->foreign.code == ERROR_DAMAGED || identity->foreign.code == ERROR_LFS_POINTER;
    return is_void && (span_among(extension, WORDS("pt", "pth", "ckpt", "pb")) ||
                       span_ends_with(name, "model.bin") || span_ends_with(name, "weights.bin") ||
                       span_ends_with(name, ".pth.tar"));
}

/* A model reports the loss of its own files itself. */
static bool is_part_of(const struct examined *file, const struct location *model)
{
    if (model->directory)
        return path_is_within(file->path.data, model->directory) ||
               strcmp(model->directory, ".") == 0;
    bool is_beside = span_equal(span_parent(file->path), span_parent(span_of(model->path)));
    struct span name = span_of(path_name(file->path.data));
    bool is_shard = span_contains(name, "-of-") || span_ends_with(name, ".weights.h5");
    return is_beside && is_shard && span_is(extension_of(model->path), "json");
}

/* A repository has its model in several formats. Loaders take safetensors first, and a clone often
 * fetches only the one that is wanted. */
static bool is_other_edition(const struct examined *file, const struct location *model)
{
    struct span extension = extension_of(file->path.data);
    if (span_is(extension, "safetensors") || span_equal(extension, extension_of(model->path)))
        return false;
    struct span name = span_of(path_name(model->path));
    struct span stem = span_before(span_of(path_name(file->path.data)), '.');
    bool is_named_alike = model->directory || span_contains(name, "model") ||
                          span_equal(span_before(name, '.'), stem);
    return span_starts_with(name, "model.safetensors") ||
           (is_named_alike && file->identity.foreign.code == ERROR_LFS_POINTER);
}

bool rule_out_ruins(const struct discovery *discovery, struct location *only, struct arena *arena,
                    struct error *error)
{
    const struct examined *files = BUFFER_ITEMS(&discovery->examined, struct examined);
    const struct examined *passed_over = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->examined, struct examined); i++) {
        const struct examined *file = &files[i];
        if (!is_ruin(file) || is_part_of(file, only))
            continue;
        if (!is_other_edition(file, only)) {
            struct error cause;
            refuse_foreign(file->path.data, file->identity.foreign, "a model", &cause);
            return fail(error, cause.code, "%s. If you meant %s, name it", cause.message,
                        only->path);
        }
        passed_over = passed_over ? passed_over : file;
    }
    if (discovery->failure)
        (void)fail_with(error, discovery->failure);
    else if (passed_over)
        refuse_foreign(passed_over->path.data, passed_over->identity.foreign, "a model", error);
    else
        return true;
    only->notice = arena_printf(arena, error, "chose %s, the only model that was read: %s",
                                only->path, error->message);
    return only->notice;
}
