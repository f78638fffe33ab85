/* A class begins like this:
 *
 *     class Net(Module):
 *       __parameters__ = ["gain", ]
 *       __buffers__ = []
 *       gain : Tensor
 *       anchors : List[Tensor]
 */
#include "formats/pytorch/script_code.h"

#include "base/limits.h"

#define BYTES_PER_STEP 16

struct script_class {
    struct span name;
    struct span parameters; /* the whole line */
    struct span buffers;    /* empty before PyTorch 1.6, where any attribute may be one */
};

static bool is_quoted_in(struct span line, struct span name)
{
    struct span part;
    for (size_t at = 0; span_next_part(line, '"', &at, &part);)
        if (span_equal(part, name))
            return true;
    return false;
}

/* Empty unless the line declares one that holds tensors. */
static struct span attribute_of(struct span line)
{
    struct span name = span_before(span_from(line, strlen("  ")), ' ');
    struct span type = span_from(line, strlen("  ") + name.size);
    bool holds_tensors = span_starts_with(line, "  ") && span_starts_with(type, " : ") &&
                         span_contains(type, "Tensor") && !span_contains(type, "__torch__");
    return holds_tensors ? name : SPAN("");
}

static bool add_extra(struct pickles *pickles, struct span file, struct span class_name,
                      struct span attribute, struct buffer *extras, struct error *error)
{
    char *text =
        arena_printf(&pickles->arena, error, "%.*s.%.*s.%.*s", (int)file.size, file.data,
                     (int)class_name.size, class_name.data, (int)attribute.size, attribute.data);
    if (!text)
        return false;
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '.';
    struct span extra = span_of(text);
    BUFFER_PUSH(extras, extra);
    return buffer_ok(extras, error);
}

bool script_list_extras(struct pickles *pickles, const struct source *source, struct span name,
                        struct buffer *extras, struct error *error)
{
    AUTO(buffer_free) struct buffer code = {0};
    if (!span_strip_suffix(&name, ".py"))
        return true;
    /* What lies further in so long a file stays a weight. */
    struct span text = {.size = MIN(source->size, LIMIT_MESSAGE_BYTES)};
    char *room = buffer_room(&code, text.size + 1);
    if (!pickles_spend(pickles, text.size / BYTES_PER_STEP, source->path, error) ||
        !buffer_ok(&code, error) ||
        !region_read(whole_of(source), 0, room, text.size, VERIFY_AS_READ, error))
        return false;
    text.data = room;

    struct script_class class = {0};
    struct span line;
    for (size_t at = 0; span_next_part(text, '\n', &at, &line);) {
        if (span_starts_with(line, "class "))
            class = (struct script_class){span_before(span_from(line, strlen("class ")), '(')};
        else if (span_starts_with(line, "  __parameters__ = "))
            class.parameters = line;
        else if (span_starts_with(line, "  __buffers__ = "))
            class.buffers = line;
        struct span attribute = attribute_of(line);
        if (!attribute.size || !class.buffers.size)
            continue;
        size_t cost = name.size + class.name.size + class.parameters.size + class.buffers.size;
        if (!pickles_spend(pickles, 1 + cost / BYTES_PER_STEP, source->path, error))
            return false;
        if (!is_quoted_in(class.parameters, attribute) && !is_quoted_in(class.buffers, attribute) &&
            !add_extra(pickles, name, class.name, attribute, extras, error))
            return false;
        if (pickles->arena.total > LIMIT_PICKLE_BYTES)
            return fail_over_limit(error, source->path, LIMIT_PICKLE_BYTES,
                                   "bytes of Python values");
    }
    return true;
}

bool script_is_extra(const struct buffer *extras, struct span class_name, struct span attribute)
{
    AUTO(buffer_free) struct buffer name = {0};
    if (!extras->size)
        return false;
    buffer_add_span(&name, class_name);
    buffer_add_char(&name, '.');
    buffer_add_span(&name, attribute);
    return span_search(buffer_span(&name), extras->data, BUFFER_COUNT(extras, struct span),
                       sizeof(struct span));
}
