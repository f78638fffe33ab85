#include "model/names/name_index.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/interrupt.h"

#include <limits.h>
#include <stdio.h>

struct builder {
    struct name_rules rules;
    const struct name_noise *noise;
    size_t longest; /* a component, so that it still fits with any suffix */
    struct arena *arena;
    struct error *error;
    uint32_t root_count;
    struct buffer entries;
    /* A hash table of entries by parent and name, in which 0 is free. Names that come in order and
     * do not collide never need it. */
    uint32_t *slots;
    size_t slot_count;
    struct buffer text;
    /* Names mostly come sorted, and so start as the one before did. */
    struct named_item previous;
    uint32_t previous_parent;
};

/* Until names are settled, an entry's child fields hold this. */
#define NEEDS_NUMBER(entry) ((entry)->child_count)
#define LAST_CHILD(entry) ((entry)->first_child)  /* while names are added */
#define LAST_NUMBER(entry) ((entry)->first_child) /* while they are numbered */

static void builder_free(struct builder *builder)
{
    buffer_free(&builder->entries);
    buffer_free(&builder->text);
    free(builder->slots);
}

static struct name_entry *entry_at(const struct builder *builder, uint32_t id)
{
    return &BUFFER_ITEMS(&builder->entries, struct name_entry)[id];
}

static uint32_t entry_count(const struct builder *builder)
{
    return (uint32_t)BUFFER_COUNT(&builder->entries, struct name_entry);
}

/* The slot that holds the name, or else the free one where it belongs. */
static uint32_t *slot_for(const struct builder *builder, uint32_t parent, struct span name)
{
    for (uint64_t at = span_hash(name, parent);; at++) {
        uint32_t *slot = &builder->slots[at & (builder->slot_count - 1)];
        const struct name_entry *entry = entry_at(builder, *slot);
        if (!*slot || (entry->parent == parent && span_equal(name_of_entry(entry), name)))
            return slot;
    }
}

/* The table stays a third full at most, since every entry may take a second slot when renamed. */
static bool make_room(struct builder *builder)
{
    size_t expected = entry_count(builder) + 2;
    if (expected * 3 < builder->slot_count)
        return true;
    while (expected * 3 >= builder->slot_count)
        builder->slot_count = MAX(builder->slot_count * 2, 16);
    free(builder->slots);
    builder->slots = calloc(builder->slot_count, sizeof *builder->slots);
    if (!builder->slots)
        return fail_memory(builder->error);
    for (uint32_t id = builder->root_count; id < entry_count(builder); id++) {
        const struct name_entry *entry = entry_at(builder, id);
        if (!NEEDS_NUMBER(entry))
            *slot_for(builder, entry->parent, name_of_entry(entry)) = id;
    }
    return true;
}

/* Shortens an escaped name to `size` bytes at most, splitting no character and no %XX. */
static void cut_to(struct buffer *name, size_t size)
{
    if (name->size <= size)
        return;
    size = cut_between_characters(buffer_span(name), size);
    const char *percent = memchr(name->data + size - 2, '%', 2);
    name->size = percent ? (size_t)(percent - name->data) : size;
}

/* The component as a file name, in the builder's text. */
static struct span file_name(struct builder *builder, struct span component, enum name_form form)
{
    struct buffer *name = &builder->text;
    if (form == NAME_VERBATIM)
        return component;
    if (!component.size)
        return SPAN("%");
    if (form == NAME_PATH && builder->noise && span_among(component, builder->noise->undotted))
        return span_from(component, 1);
    name->size = 0;
    escape(name, component, ESCAPE_PATH);
    if (name->size > builder->longest) {
        cut_to(name, builder->longest - strlen("~01234567"));
        buffer_printf(name, "~%08x", crc32c(0, component.data, component.size));
    }
    return span_equal(buffer_span(name), component) ? component : buffer_span(name);
}

/* Returns the new entry, or 0. */
static uint32_t add_entry(struct builder *builder, uint32_t parent, struct span name)
{
    if (entry_count(builder) >> NAME_ENTRY_BITS || name.size >> (64 - 2 * NAME_ENTRY_BITS))
        return fail(builder->error, ERROR_LIMIT,
                    "the model has names past the limit; see LIMITS in smfs(1)");
    if (name.data == builder->text.data && !arena_keep(builder->arena, &name, builder->error))
        return 0;
    struct name_entry entry = {name.data, (uint32_t)name.size, parent, .item = NO_ITEM};
    BUFFER_PUSH(&builder->entries, entry);
    return buffer_ok(&builder->entries, builder->error) ? entry_count(builder) - 1 : 0;
}

static uint32_t find_or_add_by_hash(struct builder *builder, uint32_t parent, struct span name)
{
    if (!make_room(builder))
        return 0;
    uint32_t *slot = slot_for(builder, parent, name);
    if (!*slot)
        *slot = add_entry(builder, parent, name);
    return *slot;
}

/* While names come in order, one that sorts after its last sibling is new. */
static uint32_t find_or_add(struct builder *builder, uint32_t parent, struct span name)
{
    if (!buffer_ok(&builder->text, builder->error))
        return 0;
    uint32_t last = LAST_CHILD(entry_at(builder, parent));
    int order = last ? span_compare(name, name_of_entry(entry_at(builder, last))) : 1;
    if (order == 0)
        return last;
    if (order < 0 || builder->slots)
        return find_or_add_by_hash(builder, parent, name);
    last = add_entry(builder, parent, name);
    LAST_CHILD(entry_at(builder, parent)) = last;
    return last;
}

/* The directory that the name's last component goes into. False if memory runs out. */
static bool find_parent(struct builder *builder, struct named_item named, struct span last,
                        uint32_t *id)
{
    named.name.size -= last.size;
    const struct named_item *previous = &builder->previous;
    if (!previous->name.data || previous->root != named.root || previous->form != named.form ||
        !span_equal(previous->name, named.name)) {
        struct span component;
        builder->previous = named;
        builder->previous_parent = named.root;
        for (size_t at = 0;
             at < named.name.size && span_next_part(named.name, '/', &at, &component);)
            if (!(builder->previous_parent =
                      find_or_add(builder, builder->previous_parent,
                                  file_name(builder, component, named.form))))
                return false;
    }
    *id = builder->previous_parent;
    return true;
}

static bool add_item(struct builder *builder, struct named_item named)
{
    if (named.form == NAME_PATH && builder->noise)
        span_strip_suffix(&named.name, builder->noise->suffix);
    struct span last = named.form == NAME_COMPONENT ? named.name : span_after_last(named.name, '/');
    uint32_t id;
    if (!find_parent(builder, named, last, &id) ||
        !(id = find_or_add(builder, id, file_name(builder, last, named.form))))
        return false;
    if (entry_at(builder, id)->item != NO_ITEM) {
        struct name_entry taken = *entry_at(builder, id);
        if (!(id = add_entry(builder, taken.parent, name_of_entry(&taken))))
            return false;
        NEEDS_NUMBER(entry_at(builder, id)) = true;
    }
    entry_at(builder, id)->item = named.item;
    return true;
}

static bool is_reserved_inside(const struct builder *builder, const struct name_entry *entry)
{
    struct span name = name_of_entry(entry);
    bool in_item = entry_at(builder, entry->parent)->item != NO_ITEM;
    for (const char *const *word = builder->rules.inside; in_item && word && *word; word++)
        if (span_ends_with(span_of(*word), ".") ? span_starts_with(name, *word)
                                                : span_is(name, *word))
            return true;
    return false;
}

static bool strip_reserved_suffix(const struct builder *builder, struct span *name)
{
    /* Every suffix is an extension. */
    if (!memchr(name->data, '.', name->size))
        return false;
    for (const char *const *suffix = builder->rules.suffixes; suffix && *suffix; suffix++)
        if (span_strip_suffix(name, *suffix))
            return true;
    return false;
}

static bool is_reserved_beside(const struct builder *builder, const struct name_entry *entry)
{
    struct span stem = name_of_entry(entry);
    return strip_reserved_suffix(builder, &stem) &&
           entry_at(builder, *slot_for(builder, entry->parent, stem))->item != NO_ITEM;
}

static bool any_may_collide(const struct builder *builder)
{
    for (uint32_t id = builder->root_count; id < entry_count(builder); id++) {
        const struct name_entry *entry = entry_at(builder, id);
        struct span name = name_of_entry(entry);
        if (NEEDS_NUMBER(entry) || is_reserved_inside(builder, entry) ||
            strip_reserved_suffix(builder, &name))
            return true;
    }
    return false;
}

/* Whether an entry may take the name in the builder's text. A later entry has to give way. */
static bool is_free_for(struct builder *builder, uint32_t id)
{
    struct buffer *name = &builder->text;
    uint32_t parent = entry_at(builder, id)->parent;
    uint32_t holder = *slot_for(builder, parent, buffer_span(name));
    bool is_free = !holder || holder > id;
    size_t size = name->size;
    for (const char *const *suffix = builder->rules.suffixes; suffix && *suffix; suffix++) {
        buffer_add_text(name, *suffix);
        is_free &= !*slot_for(builder, parent, buffer_span(name));
        name->size = size;
    }
    return is_free;
}

static bool add_number(struct builder *builder, uint32_t id)
{
    struct name_entry *entry = entry_at(builder, id);
    struct span plain = name_of_entry(entry);
    /* The holder of the plain name counts for all who want it, or they would each start at 2. */
    uint32_t holder = *slot_for(builder, entry->parent, plain);
    uint32_t *number = &LAST_NUMBER(entry_at(builder, holder ? holder : id));
    do {
        char tail[16];
        *number = MAX(*number, 1) + 1;
        snprintf(tail, sizeof tail, "~%u", *number);
        builder->text.size = 0;
        buffer_add_span(&builder->text, plain);
        cut_to(&builder->text, builder->longest - strlen(tail));
        buffer_add_text(&builder->text, tail);
        if (!buffer_ok(&builder->text, builder->error) || !keep_going(builder->error))
            return false;
    } while (!is_free_for(builder, id));

    struct span name = buffer_span(&builder->text);
    if (!arena_keep(builder->arena, &name, builder->error))
        return false;
    uint32_t *slot = slot_for(builder, entry->parent, name);
    if (*slot)
        NEEDS_NUMBER(entry_at(builder, *slot)) = true;
    *slot = id;
    entry->name = name.data;
    entry->size = (uint32_t)name.size;
    return true;
}

static int entry_order(const void *a, const void *b, void *entries)
{
    const struct name_entry *all = entries;
    return span_compare(name_of_entry(&all[*(const uint32_t *)a]),
                        name_of_entry(&all[*(const uint32_t *)b]));
}

static void sort_children(struct name_entry *entries, uint32_t *children, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (entry_order(&children[i - 1], &children[i], entries) > 0) {
            qsort_r(children, count, sizeof *children, entry_order, entries);
            return;
        }
    }
}

static void link_children(struct name_entry *entries, uint32_t root_count, uint32_t count,
                          uint32_t *children)
{
    for (uint32_t id = 0; id < count; id++)
        entries[id].child_count = 0;
    for (uint32_t id = root_count; id < count; id++)
        entries[entries[id].parent].child_count++;
    for (uint32_t id = 0, used = 0; id < count; id++) {
        entries[id].first_child = used;
        used += entries[id].child_count;
        entries[id].child_count = 0;
    }
    for (uint32_t id = root_count; id < count; id++) {
        struct name_entry *parent = &entries[entries[id].parent];
        children[parent->first_child + parent->child_count++] = id;
    }
    for (uint32_t id = 0; id < count; id++)
        sort_children(entries, children + entries[id].first_child, entries[id].child_count);
}

static bool add_items(struct builder *builder, const struct name_source *source)
{
    for (uint32_t i = 0; i < builder->root_count; i++) {
        struct name_entry root = {.name = "", .parent = i, .item = NO_ITEM};
        BUFFER_PUSH(&builder->entries, root);
    }
    if (!buffer_ok(&builder->entries, builder->error))
        return false;
    for (size_t n = 0; n < source->count; n++)
        if ((n % 1024 == 0 && !keep_going(builder->error)) ||
            !add_item(builder, source->supply(source->context, n)))
            return false;
    return true;
}

static bool settle_collisions(struct builder *builder)
{
    if (!any_may_collide(builder))
        return true;
    if (!make_room(builder))
        return false;
    /* Judged before anything is renamed, so that the outcome does not depend on the order. */
    for (uint32_t id = builder->root_count; id < entry_count(builder); id++) {
        struct name_entry *entry = entry_at(builder, id);
        NEEDS_NUMBER(entry) |= is_reserved_inside(builder, entry);
        NEEDS_NUMBER(entry) |= is_reserved_beside(builder, entry);
        LAST_NUMBER(entry) = 0;
    }
    for (uint32_t id = builder->root_count; id < entry_count(builder); id++)
        if (NEEDS_NUMBER(entry_at(builder, id)) && !add_number(builder, id))
            return false;
    return true;
}

struct name_index *name_index_build(const struct name_source *source, struct arena *arena,
                                    struct error *error)
{
    AUTO(builder_free)
    struct builder builder = {.rules = source->rules,
                              .noise = source->noise,
                              .longest = NAME_MAX,
                              .arena = arena,
                              .error = error,
                              .root_count = (uint32_t)MAX(source->root_count, 1)};
    for (const char *const *suffix = source->rules.suffixes; suffix && *suffix; suffix++)
        builder.longest = MIN(builder.longest, NAME_MAX - strlen(*suffix));
    if (!add_items(&builder, source) || !settle_collisions(&builder))
        return NULL;

    uint32_t count = entry_count(&builder);
    struct name_index *index = ARENA_NEW(arena, struct name_index, 1, error);
    uint32_t *children = index ? ARENA_NEW(arena, uint32_t, count, error) : NULL;
    struct name_entry *entries = children ? arena_adopt(arena, &builder.entries, error) : NULL;
    if (!entries)
        return NULL;
    link_children(entries, builder.root_count, count, children);
    *index = (struct name_index){entries, count, children};
    return index;
}

uint32_t name_find(const struct name_index *index, uint32_t parent, struct span name)
{
    for (size_t low = 0, high = index->entries[parent].child_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint32_t child = name_child(index, parent, middle);
        int order = span_compare(name_of_entry(&index->entries[child]), name);
        if (order == 0)
            return child;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

void name_print_path(struct buffer *out, const struct name_index *index, uint32_t entry)
{
    uint32_t parent = index->entries[entry].parent;
    if (index->entries[parent].parent != parent) {
        name_print_path(out, index, parent);
        buffer_add_char(out, '/');
    }
    buffer_add_span(out, name_of_entry(&index->entries[entry]));
}
