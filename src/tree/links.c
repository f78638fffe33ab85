/* The targets of the symbolic links in a model's tree. */
#include "tree/families.h"

static bool has_default_graph(const struct subject *subject)
{
    return subject->model->default_graph;
}

static bool render_default_graph(const struct subject *subject, struct buffer *out,
                                 struct error *error)
{
    const struct name_index *index = meta_graphs.index(subject, error);
    size_t wanted = (size_t)(subject->model->default_graph - subject->model->graphs.items);
    buffer_add_text(out, "meta_graphs/");
    for (size_t id = 0; index && id < index->count; id++)
        if (index->entries[id].item == wanted)
            buffer_add_span(out, name_of_entry(&index->entries[id]));
    return index;
}

const struct view default_graph_link = {.exists = has_default_graph,
                                        .render = render_default_graph};

/* Either folder may itself be a link. */
enum {
    LINK_OF_ASSET,
    LINK_OF_ASSETS_FOLDER,
    LINK_OF_EXTRA_FOLDER
};

static const char *target_of(const struct subject *subject)
{
    const struct asset *asset = subject->asset;
    if (subject->variant != LINK_OF_ASSET)
        asset = asset_find(&subject->model->assets, subject->variant == LINK_OF_ASSETS_FOLDER
                                                        ? SPAN(ASSETS_FOLDER)
                                                        : SPAN(EXTRA_ASSETS_FOLDER));
    return asset ? asset->link : NULL;
}

static bool is_link(const struct subject *subject)
{
    return target_of(subject);
}

static bool render_target(const struct subject *subject, struct buffer *out, struct error *error)
{
    const char *target = target_of(subject);
    buffer_add_text(out, target ? target : "");
    return true;
}

const struct view asset_link = {is_link, render_target, .variant = LINK_OF_ASSET};
const struct view assets_link = {is_link, render_target, .variant = LINK_OF_ASSETS_FOLDER};
const struct view extra_assets_link = {is_link, render_target, .variant = LINK_OF_EXTRA_FOLDER};
