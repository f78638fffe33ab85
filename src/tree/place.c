#include "tree/place.h"

#include "base/limits.h"

_Static_assert(LIMIT_META_GRAPHS < 1 << GRAPH_BITS, "a place can name every meta graph");

uint64_t place_pack(struct place place)
{
    return ((uint64_t)place.item << GRAPH_BITS | place.graph) << ROW_BITS | place.row;
}

struct place place_unpack(uint64_t packed)
{
    return (struct place){packed & ((1U << ROW_BITS) - 1),
                          packed >> ROW_BITS & ((1U << GRAPH_BITS) - 1),
                          packed >> (ROW_BITS + GRAPH_BITS) & ((1U << NAME_ENTRY_BITS) - 1)};
}

static bool start_subject(const struct model *model, struct place place, struct subject *subject,
                          struct error *error)
{
    static const struct meta_graph no_graph = {0}; /* so that signatures/ is there, and empty */
    *subject = (struct subject){model, model->default_graph ? model->default_graph : &no_graph};
    return !place.graph || meta_graphs.select(subject, place.graph - 1, error);
}

bool place_subject(const struct model *model, struct place place, struct subject *subject,
                   struct error *error)
{
    const struct family *owner = layout_row(place.row)->owner;
    return start_subject(model, place, subject, error) &&
           (!owner || owner == &meta_graphs || owner->select(subject, place.item, error));
}

bool place_enter(const struct model *model, struct place place, struct place_directory *directory,
                 struct error *error)
{
    const struct rule *rule = place_rule(place);
    *directory =
        (struct place_directory){.place = place, .has_fixed_children = true, .fixed = place};
    if (!rule->family)
        return place_subject(model, place, &directory->subject, error);
    if (!start_subject(model, place, &directory->subject, error) ||
        !(directory->index = rule->family->index(&directory->subject, error)))
        return false;
    if (place.item >= directory->index->count)
        return fail(error, ERROR_STALE, "the model has changed; try again");

    uint32_t item = directory->index->entries[place.item].item;
    directory->has_fixed_children = item != NO_ITEM && !rule->is_flat;
    if (!directory->has_fixed_children)
        return true;
    directory->fixed.item = item;
    if (rule->family == &meta_graphs)
        directory->fixed = (struct place){.graph = item + 1};
    return rule->family->select(&directory->subject, item, error);
}

static bool rule_applies(const struct rule *rule, struct subject subject)
{
    if (!rule->view)
        return !rule->exists || rule->exists(&subject);
    subject.variant = rule->view->variant;
    return !rule->view->exists || rule->view->exists(&subject);
}

static void try_fixed_child(const struct place_directory *directory, unsigned child,
                            struct place_entry *entry)
{
    entry->place = directory->fixed;
    entry->place.row = layout_row(directory->place.row)->first_child + child;
    const struct rule *rule = place_rule(entry->place);
    if (rule->family)
        entry->place.item =
            rule->family->first_root + entry->place.item * rule->family->root_stride;
    entry->found = rule_applies(rule, directory->subject);
}

/* The file that a flat directory's n-th rule makes of a name entry. */
static bool try_flat_file(const struct place_directory *directory, uint32_t id, unsigned child,
                          struct place_entry *entry, struct error *error)
{
    const struct row *row = layout_row(directory->place.row);
    struct subject subject = directory->subject;
    entry->place = (struct place){row->first_child + child, directory->place.graph,
                                  directory->index->entries[id].item};
    entry->found = false;
    if (entry->place.item == NO_ITEM)
        return true;
    if (!row->rule->family->select(&subject, entry->place.item, error))
        return false;
    entry->found = rule_applies(place_rule(entry->place), subject);
    return true;
}

/* In a flat view, a name entry is a directory only if some file lies below it. */
static bool try_subdirectory(const struct place_directory *directory, uint32_t id,
                             struct place_entry *entry, struct error *error)
{
    const struct row *row = layout_row(directory->place.row);
    entry->found = !row->rule->is_flat;
    for (size_t i = 0; !entry->found && i < directory->index->entries[id].child_count; i++) {
        uint32_t below = name_child(directory->index, id, i);
        for (unsigned child = 0; !entry->found && child < row->child_count; child++)
            if (!try_flat_file(directory, below, child, entry, error))
                return false;
        if (!entry->found && !try_subdirectory(directory, below, entry, error))
            return false;
    }
    entry->place = directory->place;
    entry->place.item = id;
    return true;
}

bool place_lookup(const struct place_directory *directory, struct span name,
                  struct place_entry *entry, struct error *error)
{
    const struct row *row = layout_row(directory->place.row);
    entry->found = false;
    for (unsigned child = 0; child < row->child_count && !entry->found; child++) {
        const char *rule_name = row->rule->children[child].name;
        struct span stem = name;
        if (directory->has_fixed_children && span_is(name, rule_name)) {
            try_fixed_child(directory, child, entry);
        } else if (row->rule->is_flat && span_strip_suffix(&stem, rule_name)) {
            uint32_t id = name_find(directory->index, directory->place.item, stem);
            if (id && !try_flat_file(directory, id, child, entry, error))
                return false;
        }
    }
    uint32_t id = entry->found || !directory->index
                      ? 0
                      : name_find(directory->index, directory->place.item, name);
    return !id || try_subdirectory(directory, id, entry, error);
}

static bool is_listed(const struct rule *rule, struct subject subject)
{
    if (!rule->view || !rule->view->is_listed)
        return true;
    subject.variant = rule->view->variant;
    return rule->view->is_listed(&subject);
}

static void set_name(struct place_entry *entry, struct span stem, const char *suffix)
{
    stpcpy(mempcpy(entry->name, stem.data, stem.size), suffix);
}

/* The positions are the fixed children; then, for each name entry, its flat files and itself. */
bool place_next(const struct place_directory *directory, uint64_t *position,
                struct place_entry *entry, struct error *error)
{
    const struct row *row = layout_row(directory->place.row);
    unsigned fixed = directory->has_fixed_children ? row->child_count : 0;
    unsigned flat_files = row->rule->is_flat ? row->child_count : 0;
    size_t names =
        directory->index ? directory->index->entries[directory->place.item].child_count : 0;
    for (entry->found = false; !entry->found && *position < fixed + names * (flat_files + 1);
         ++*position) {
        if (*position < fixed) {
            const struct rule *rule = &row->rule->children[*position];
            if (is_listed(rule, directory->subject))
                try_fixed_child(directory, (unsigned)*position, entry);
            set_name(entry, SPAN(""), rule->name);
            continue;
        }
        uint32_t id = name_child(directory->index, directory->place.item,
                                 (*position - fixed) / (flat_files + 1));
        unsigned child = (unsigned)((*position - fixed) % (flat_files + 1));
        bool is_file = child < flat_files;
        if (!(is_file ? try_flat_file(directory, id, child, entry, error)
                      : try_subdirectory(directory, id, entry, error)))
            return false;
        set_name(entry, name_of_entry(&directory->index->entries[id]),
                 is_file ? row->rule->children[child].name : "");
    }
    return true;
}
