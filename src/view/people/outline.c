#include "view/people/outline.h"

#include "model/inner_weights.h"
#include "model/names/labels.h"
#include "model/ties.h"

/* Every constant of a frozen graph has the role of a weight, its shapes and axes too. Their type
 * tells those apart, and spares the summary a walk through the graph. */
static bool is_operand(const struct model *model, const struct tensor *tensor)
{
    if (!model->tensors_are_constants || tensor_is_quantized(tensor))
        return false;
    return tensor->dtype == DTYPE_INT32 || tensor->dtype == DTYPE_INT64 ||
           tensor->dtype == DTYPE_BOOL || tensor->dtype == DTYPE_STRING;
}

static bool add_own_entries(struct buffer *entries, const struct model *model, struct error *error)
{
    const struct tensor *const *ties = model_ties(model, error);
    const struct tensor_label *labels = ties ? model_labels_for_display(model, error) : NULL;
    const struct tensor_set *set = labels ? model_tensors(model, error) : NULL;
    if (!set)
        return false;
    const struct tensor_paths *paths = by_name_paths(model, error);
    if (!paths && error_is_in_files(error))
        paths = tensor_paths(set, error);
    for (size_t i = 0; paths && i < paths->count; i++) {
        size_t number = tensor_number(paths->sorted[i].tensor);
        struct outline_entry entry = {.path = paths->sorted[i].path,
                                      .tensor = paths->sorted[i].tensor,
                                      .role = labels[number].role};
        if (is_operand(model, entry.tensor))
            entry.role = ROLE_OTHER;
        if (ties[number])
            entry.tied_to = path_of_tensor(paths, ties[number]);
        if (entry.role != ROLE_COPY)
            BUFFER_PUSH(entries, entry);
    }
    return paths;
}

static bool add_inner_entries(struct buffer *entries, const struct model *model,
                              struct error *error)
{
    const struct tensor_paths *inner = inner_weights(model, error);
    for (size_t i = 0; inner && i < inner->count; i++) {
        struct outline_entry entry = {
            .path = inner->sorted[i].path, .tensor = inner->sorted[i].tensor, .role = ROLE_WEIGHT};
        BUFFER_PUSH(entries, entry);
    }
    return inner;
}

/* What damage keeps out of the list is among the model's problems. */
static void *list_entries(const void *model, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer list = {0};
    bool is_listed = add_own_entries(&list, model, error) && add_inner_entries(&list, model, error);
    if (!is_listed && !error_is_in_files(error))
        return NULL;
    struct outline_entries *entries = ARENA_NEW(arena, struct outline_entries, 1, error);
    if (!entries)
        return NULL;
    entries->count = BUFFER_COUNT(&list, struct outline_entry);
    entries->items = arena_adopt(arena, &list, error);
    return entries->items ? entries : NULL;
}

const struct outline_entries *outline_entries(const struct model *model, struct error *error)
{
    return memo_get(model->memo, list_entries, model, error);
}

static int entry_order(const void *a, const void *b)
{
    const struct outline_entry *first = a;
    const struct outline_entry *second = b;
    int order = tensor_type_compare(first->tensor, second->tensor);
    if (!order)
        order = ORDER(!first->tied_to.size, !second->tied_to.size);
    if (!order)
        order = ORDER(tensor_is_damaged(first->tensor), tensor_is_damaged(second->tensor));
    return order;
}

static uint64_t count_elements(const struct folded_name *name)
{
    uint64_t total = 0;
    for (size_t i = 0; i < name->count; i++)
        if (!entry_of(name, i)->tied_to.size)
            total = add_elements(total, entry_of(name, i)->tensor->elements);
    return total;
}

/* A heading comes after those below it. */
static int smallest_first(const void *a, const void *b)
{
    const struct outline_row *first = *(struct outline_row *const *)a;
    const struct outline_row *second = *(struct outline_row *const *)b;
    int order = ORDER(first->elements, second->elements);
    return order ? order : ORDER(second, first);
}

static bool close_smallest(struct outline_row *rows, size_t count, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct outline_row **headings = ARENA_NEW(&scratch, struct outline_row *, count, error);
    if (!headings)
        return false;
    size_t heading_count = 0;
    for (size_t i = 0; i < count; i++)
        if (rows[i].headed.children)
            headings[heading_count++] = &rows[i];
    sort_items(headings, heading_count, sizeof(struct outline_row *), smallest_first);
    for (size_t i = 0, shown = count; i < heading_count && shown > ROWS_ON_A_SCREEN; i++) {
        if (shown - headings[i]->headed.children < ROWS_ON_A_SCREEN / 2)
            break; /* cutting off the end then shows more */
        headings[i]->is_closed = true;
        shown -= headings[i]->headed.children;
    }
    return true;
}

static bool fold_role(const struct outline_entries *entries, enum role role,
                      struct folded_names *folded, struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer list = {0};
    for (size_t i = 0; i < entries->count; i++) {
        struct foldable member = {.name = entries->items[i].path, .item = &entries->items[i]};
        if (entries->items[i].role == role)
            BUFFER_PUSH(&list, member);
    }
    size_t count = BUFFER_COUNT(&list, struct foldable);
    struct foldable *members = arena_adopt(arena, &list, error);
    return members && fold_names(members, count, entry_order, folded, arena, error);
}

static bool fill_section(struct outline_section *section, struct folded_names folded,
                         struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer headed = {0};
    add_headed_rows(&headed, folded);
    section->count = BUFFER_COUNT(&headed, struct headed_row);
    struct outline_row *rows = ARENA_NEW(arena, struct outline_row, section->count, error);
    if (!rows || !buffer_ok(&headed, error))
        return false;
    for (size_t i = 0; i < section->count; i++) {
        rows[i].headed = BUFFER_ITEMS(&headed, struct headed_row)[i];
        rows[i].elements = count_elements(&rows[i].headed.name);
    }
    section->rows = rows;
    return close_smallest(rows, section->count, error);
}

static void *build_outline(const void *model, struct arena *arena, struct error *error)
{
    static const char *const titles[ROLE_COUNT] = {[ROLE_WEIGHT] = "Weights",
                                                   [ROLE_OPTIMIZER] = "Optimizer state",
                                                   [ROLE_OTHER] = "Other tensors"};
    const struct outline_entries *entries = outline_entries(model, error);
    struct outline *outline = entries ? ARENA_NEW(arena, struct outline, 1, error) : NULL;
    for (enum role role = 0; outline && role < ROLE_COUNT; role++) {
        struct folded_names folded;
        if (!fold_role(entries, role, &folded, arena, error))
            return NULL;
        if (!folded.count)
            continue;
        struct outline_section *section = &outline->sections[outline->count++];
        section->role = role;
        section->title = titles[role];
        if (!fill_section(section, folded, arena, error))
            return NULL;
    }
    return outline;
}

const struct outline *model_outline(const struct model *model, struct error *error)
{
    return memo_get(model->memo, build_outline, model, error);
}

void print_tensor_type(struct buffer *out, const struct tensor *tensor)
{
    typed_shape_print(out, tensor->dtype, tensor->shape);
}

void print_row_remark(struct buffer *out, const struct outline_row *row)
{
    const struct outline_entry *first = entry_of(&row->headed.name, 0);
    if (tensor_is_damaged(first->tensor))
        buffer_add_text(out, "damaged");
    else if (first->tied_to.size)
        buffer_printf(out, "tied to %s%s", first->tied_to.data,
                      row->headed.name.count > 1 ? ", …" : "");
}
