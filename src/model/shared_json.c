/* Jansson reads one array or object at a time, the innermost first. It is given an outline of each,
 * with "null" for the arrays and objects within. Those parts are then put in place of the nulls. */
#include "model/shared_json.h"

#include "base/buffer.h"
#include "base/crc32c.h"
#include "model/json.h"

#define SLOTS 4096
#define BYTES_HASHED 1024
#define DEEPEST 128

/* The latest value whose text hashes to this place. */
struct slot {
    struct span text;
    json_t *value;
};

/* Where an array or object starts. */
struct opening {
    const char *text;
    size_t outline;
    size_t part;
};

struct loader {
    struct opening open[DEEPEST];
    size_t depth;
    struct buffer outlines; /* of the text so far, and so of all that is open */
    json_t *parts;          /* an array, with a value for each "null" in the outlines */
    struct slot containers[SLOTS];
    struct slot strings[SLOTS];
};

static struct slot *slot_for(struct slot slots[SLOTS], struct span text)
{
    return &slots[crc32c(0, text.data, MIN(text.size, BYTES_HASHED)) % SLOTS];
}

static bool holds(const struct slot *slot, struct span text)
{
    return slot->value && span_equal(slot->text, text);
}

/* Takes over the value. */
static void fill(struct slot *slot, struct span text, json_t *value)
{
    json_decref(slot->value);
    *slot = (struct slot){.text = text, .value = value};
}

/* A new reference to what belongs where an outline has that value. */
static json_t *resolve(struct loader *loader, json_t *value, size_t *next_part)
{
    if (json_is_null(value))
        return json_incref(json_array_get(loader->parts, (*next_part)++));
    if (!json_is_string(value))
        return json_incref(value);
    struct span text = span_of_json(value);
    struct slot *slot = slot_for(loader->strings, text);
    if (!holds(slot, text))
        fill(slot, text, json_incref(value));
    return json_incref(slot->value);
}

/* A key that is repeated would put the nulls out of step with the parts. */
static json_t *load_outline(const struct loader *loader, size_t start)
{
    struct span outline = span_from(buffer_span(&loader->outlines), start);
    if (loader->outlines.failed)
        return NULL;
    return json_loadb(outline.data, outline.size,
                      JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
}

static json_t *load_container(struct loader *loader, struct opening opening)
{
    json_t *container = load_outline(loader, opening.outline);
    size_t next_part = opening.part;
    for (size_t i = 0; i < json_array_size(container); i++)
        json_array_set_new(container, i, resolve(loader, json_array_get(container, i), &next_part));
    for (void *at = json_object_iter(container); at; at = json_object_iter_next(container, at))
        json_object_iter_set_new(container, at,
                                 resolve(loader, json_object_iter_value(at), &next_part));
    return container;
}

static bool open_container(struct loader *loader, const char *start)
{
    if (loader->depth == DEEPEST)
        return false;
    loader->open[loader->depth++] = (struct opening){
        .text = start, .outline = loader->outlines.size, .part = json_array_size(loader->parts)};
    return true;
}

/* Makes the innermost one a part of the one around it. */
static bool close_container(struct loader *loader, const char *end)
{
    if (!loader->depth)
        return false;
    struct opening opening = loader->open[--loader->depth];
    struct span text = {opening.text, (size_t)(end - opening.text)};
    struct slot *slot = slot_for(loader->containers, text);
    if (!holds(slot, text))
        fill(slot, text, load_container(loader, opening));
    for (size_t count = json_array_size(loader->parts); count > opening.part; count--)
        json_array_remove(loader->parts, count - 1);
    loader->outlines.size = opening.outline;
    buffer_add_text(&loader->outlines, "null "); /* Jansson overlooks a NUL that ends a word */
    return json_array_append(loader->parts, slot->value) == 0;
}

/* A string, or else one byte. */
static struct span first_piece(struct span text)
{
    size_t last = 0;
    if (*text.data == '"')
        for (last = 1; last < text.size && text.data[last] != '"'; last++)
            last += text.data[last] == '\\';
    return span_head(text, last + 1);
}

static bool add_piece(struct loader *loader, struct span piece)
{
    char first = *piece.data;
    if ((first == '[' || first == '{') && !open_container(loader, piece.data))
        return false;
    buffer_add_span(&loader->outlines, piece);
    if (first == ']' || first == '}')
        return close_container(loader, piece.data + 1);
    /* Outside strings, only "null" has this letter. */
    return first != 'n' || json_array_append(loader->parts, json_null()) == 0;
}

static json_t *load(struct loader *loader, struct span text)
{
    while (text.size) {
        struct span piece = first_piece(text);
        if (!add_piece(loader, piece))
            return NULL;
        text = span_from(text, piece.size);
    }
    json_auto_t *whole = load_outline(loader, 0);
    return resolve(loader, whole, &(size_t){0});
}

json_t *json_load_shared(struct span text)
{
    AUTO(free_pointer) struct loader *loader = calloc(1, sizeof *loader);
    json_auto_t *parts = json_array();
    if (!loader || !parts)
        return NULL;
    loader->parts = parts;
    json_t *value = load(loader, text);
    buffer_free(&loader->outlines);
    for (size_t i = 0; i < SLOTS; i++) {
        json_decref(loader->containers[i].value);
        json_decref(loader->strings[i].value);
    }
    return value;
}
