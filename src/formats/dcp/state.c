#include "formats/dcp/state.h"

#include "formats/dcp/piece.h"
#include "formats/pytorch/plain_values.h"
#include "formats/pytorch/walk.h"
#include "formats/state_dict/roles.h"

#define UNREADABLE "(unreadable)"
#define STEPS_PER_ITEM 16

/* Set the first two and zero the rest. */
struct nested_state {
    const struct model *model;
    bool reads_values; /* or else they are all None */
    struct torch_file file;
    struct py_value root;
    struct py_value none;
};

static void nested_state_free(struct nested_state *state)
{
    pickles_free(&state->file.pickles);
}

static struct py_value *new_value(struct nested_state *state, struct py_value content,
                                  struct error *error)
{
    return py_new(content, &state->file.pickles.arena, error);
}

static struct py_value *new_text(struct nested_state *state, struct span text, struct error *error)
{
    struct py_value content = {.kind = PY_TEXT, .string = {.data = text.data, .size = text.size}};
    return new_value(state, content, error);
}

/* A tensor stands as a reference to nothing. */
static struct py_value *new_leaf(struct nested_state *state, const struct save_entry *entry,
                                 struct error *error)
{
    AUTO(arena_free) struct arena sources = {0};
    if (entry->is_tensor)
        return new_value(state, (struct py_value){.kind = PY_PERSISTENT}, error);
    if (!state->reads_values)
        return &state->none;
    if (entry->flaw)
        return new_text(state, SPAN(UNREADABLE), error);
    if (piece_unpickle(entry_pieces(entry), &state->file, &sources, error))
        return state->file.value.root;
    return error_is_permanent(error) ? new_text(state, SPAN(UNREADABLE), error) : NULL;
}

static enum py_kind container_for(struct path_step step)
{
    return step.index < 0 ? PY_DICT : PY_LIST;
}

/* An empty dict leaves no entry, and so a gap in its list. */
static bool add_child(struct nested_state *state, struct py_value *container, struct path_step step,
                      struct py_value *child, struct error *error)
{
    struct pickles *pickles = &state->file.pickles;
    if (container->kind == PY_DICT) {
        struct py_value *pair[] = {new_text(state, step.name, error), child};
        return pair[0] && py_append(container, pair, COUNT_OF(pair), &pickles->arena, error);
    }
    struct py_value *none = &state->none;
    while (container->count < (uint64_t)step.index)
        if (!pickles_spend(pickles, STEPS_PER_ITEM, state->model->location.path, error) ||
            !py_append(container, &none, 1, &pickles->arena, error))
            return false;
    return py_append(container, &child, 1, &pickles->arena, error);
}

/* How many containers below the top an entry shares with the one before it. */
static size_t shared_depth(const struct save_entry *before, const struct save_entry *entry)
{
    size_t depth = 0;
    while (depth + 1 < MIN(before->depth, entry->depth) &&
           path_step_order(before->path[depth], entry->path[depth]) == 0 &&
           container_for(before->path[depth + 1]) == container_for(entry->path[depth + 1]))
        depth++;
    return depth;
}

/* Entries come in the order of their paths, so each goes into the last container of every level. */
static bool add_entry(struct nested_state *state, const struct save_entry *entry, size_t shared,
                      struct error *error)
{
    struct py_value *container = &state->root;
    for (size_t depth = 0; depth < shared; depth++)
        container = container->items[container->count - 1];
    for (size_t depth = shared; depth + 1 < entry->depth; depth++) {
        struct py_value empty = {.kind = container_for(entry->path[depth + 1])};
        struct py_value *inner = new_value(state, empty, error);
        if (!inner || !add_child(state, container, entry->path[depth], inner, error))
            return false;
        container = inner;
    }
    struct py_value *leaf = new_leaf(state, entry, error);
    return leaf && add_child(state, container, entry->path[entry->depth - 1], leaf, error);
}

static bool nest(struct nested_state *state, struct error *error)
{
    const struct save *save = state->model->own;
    state->root.kind = PY_DICT;
    for (size_t i = 0; i < save_entry_count(save); i++) {
        const struct save_entry *entry = save_entry_at(save, i);
        size_t shared = i ? shared_depth(save_entry_at(save, i - 1), entry) : 0;
        if (!add_entry(state, entry, shared, error))
            return false;
    }
    return true;
}

bool dcp_label(const struct model *model, const struct tensor_set *set, struct tensor_label *labels,
               struct arena *arena, struct error *error)
{
    AUTO(nested_state_free) struct nested_state state = {.model = model};
    AUTO(buffer_free) struct buffer roles = {0};
    struct saved_value saved = {.root = &state.root};
    struct array_counts counts;
    if (!label_by_key(model, set, labels, arena, error) || !nest(&state, error) ||
        !walk_for_roles(&saved, &state.file.pickles, set->path, &roles, &counts, error))
        return false;
    label_as_walked(&roles, set, labels);
    return true;
}

json_t *dcp_metadata(const struct model *model, struct error *error)
{
    AUTO(nested_state_free) struct nested_state state = {.model = model, .reads_values = true};
    json_auto_t *values = json_object();
    if (!nest(&state, error) || !add_plain_values(values, &state.root, error))
        return NULL;
    return json_incref(values);
}
