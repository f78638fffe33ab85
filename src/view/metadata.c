/* metadata.json: whatever the format records about the model. */
#include "model/json.h"
#include "view/views.h"

/* Empty if there is nothing to show. */
static void *build_text(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    AUTO(buffer_free) struct buffer out = {0};
    json_t *metadata = model->location.format->metadata(model, error);
    if (!metadata)
        return NULL;
    if (json_is_object(metadata) && !json_object_size(metadata))
        json_decref(metadata);
    else if (!json_print(&out, metadata, error))
        return NULL;
    return arena_adopt_text(arena, &out, error);
}

/* One that cannot be read is there, so that opening it says why. */
static bool exists(const struct subject *subject)
{
    const struct model *model = subject->model;
    if (!model->location.format->metadata || model->is_unreadable)
        return false;
    if (model->has_large_metadata)
        return true;
    struct error ignored;
    const struct span *text = memo_get(model->memo, build_text, model, &ignored);
    return !text || text->size;
}

static bool render(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct span *text = memo_get(subject->model->memo, build_text, subject->model, error);
    if (text)
        buffer_add_span(out, *text);
    return text;
}

const struct view metadata_view = {.exists = exists, .render = render};
