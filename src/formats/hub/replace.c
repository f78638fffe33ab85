#include "formats/hub/replace.h"

#include "base/path.h"
#include "formats/hub/assets.h"
#include "formats/hub/names.h"
#include "formats/hub/write_assets.h"
#include "io/file.h"

/* "model.backup.safetensors" is named like a variant, and is someone's own. */
static bool is_usual_weights(struct span name)
{
    struct weights_name parsed;
    if (parse_weights_name(name, &parsed))
        return !parsed.variant.size;
    return is_shard_name(name) && !span_contains(span_before(name, '-'), ".");
}

/* Whether the copy will have the same file in its place, so that nothing is lost. */
static bool is_copied_again(const struct asset *asset, const char *path)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    struct stat status;
    if (!asset || lstat(path, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || !asset->source)
        return S_ISLNK(status.st_mode) && asset->link;
    const struct source *old = source_open(path, &scratch, &ignored);
    bool differ = true;
    return old && sources_compare(old, asset->source, &differ, &ignored) && !differ;
}

static bool has_folder(const struct assets *assets, struct span folder)
{
    for (size_t i = 0; i < assets->count; i++)
        if (span_equal(span_parent(path_in_folder(&assets->items[i])), folder))
            return true;
    return false;
}

/* A folder that the original lacks may hold some other model, as the steps of a run do. */
static bool is_part(const struct model_edit *edit, const char *path, const char *within,
                    bool is_folder)
{
    const struct model *model = edit->model;
    struct span name = span_of(path_name(within));
    struct span folder = span_parent(span_of(within));
    if (is_folder)
        return name.data[0] != '.';
    if (folder.size && !has_folder(&model->assets, folder))
        return false;
    if (is_usual_weights(name) || (is_loaded_file(name) && !span_ends_with(name, ".py")))
        return true;
    const struct asset *asset = folder_asset(model, within);
    return asset && goes_into_copy(edit, asset) && is_copied_again(asset, path);
}

/* Any program may have a config.json. */
static bool is_weights(struct span within)
{
    return is_weights_file(span_after_last(within, '/'));
}

const struct folder_kind hub_folder_kind = {
    .title = "a model's weights, config and tokenizer",
    .marks = WORDS(CONFIG_NAME, PIPELINE_NAME, "adapter_config.json"),
    .is_proof = is_weights,
    .is_part = is_part,
};
