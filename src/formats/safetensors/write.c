#include "formats/safetensors/write.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/state_dict/roles.h"
#include "formats/state_dict/state_dict.h"
#include "model/json.h"
#include "model/words.h"
#include "tensor/packed.h"

#include <inttypes.h>
#include <unistr.h>

#define TITLE "safetensors"
#define METADATA_KEY "__metadata__"

/* Elements that are narrower than a byte have to fill whole bytes together. */
static bool can_hold(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return dtype->safetensors && tensor->elements * dtype_bits(dtype) % 8 == 0;
}

static bool can_name(struct span name)
{
    return !u8_check((const uint8_t *)name.data, name.size);
}

/* Not known yet while the rows are being measured. */
static uint64_t header_size(const struct export_layout *layout)
{
    return layout->rows ? layout->rows->size - layout->data_size - sizeof(uint64_t) : 0;
}

/* The header has no room for a tensor of that name. */
static struct span stored_name(const struct tensor_path *member)
{
    return span_is(member->path, METADATA_KEY) ? SPAN("%5F_metadata__") : member->path;
}

/* Records each role that the tensor's name would not tell. A copy is no longer one beside its
 * original, and still no weight. */
static void print_roles(struct buffer *out, const struct export_layout *layout)
{
    AUTO(buffer_free) struct buffer key = {0};
    for (size_t i = 0; i < layout->count; i++) {
        const struct tensor_path *member = export_member(layout, i);
        enum role role = layout->roles ? layout->roles[layout->members[i]] : ROLE_WEIGHT;
        role = role == ROLE_COPY ? ROLE_OTHER : role;
        if (role == role_by_words(stored_name(member), member->tensor))
            continue;
        key.size = 0;
        buffer_add_text(&key, ROLE_KEY_PREFIX);
        buffer_add_span(&key, stored_name(member));
        buffer_add_char(out, ',');
        json_print_name(out, buffer_span(&key));
        buffer_printf(out, ":\"%s\"", role_name(role));
    }
    out->failed |= key.failed;
}

/* A safetensors source keeps its own metadata. The framework is always stated, since Transformers
 * renames and transposes the weights of any but its own. */
static const char *metadata_of(const struct export_layout *layout, struct arena *arena,
                               struct error *error)
{
    const struct model *model = layout->model;
    AUTO(buffer_free) struct buffer text = {0};
    bool is_own = strcmp(model->location.format->name, "safetensors") == 0 && !model->is_unreadable;
    json_t *stated = is_own ? ((const struct state_dict *)model->own)->metadata : NULL;
    struct span framework = json_text(stated, "format");
    if (!framework.size)
        framework =
            span_starts_with_any(span_of(model->format_name), WORDS("safetensors", "pytorch"))
                ? SPAN("pt")
                : SPAN("tf");
    buffer_add_text(&text, "{\"format\":");
    json_print_name(&text, framework);
    for (void *at = json_object_iter(stated); at; at = json_object_iter_next(stated, at)) {
        struct span key = {json_object_iter_key(at), json_object_iter_key_len(at)};
        if (span_is(key, "format") || span_starts_with(key, ROLE_KEY_PREFIX) ||
            !json_is_string(json_object_iter_value(at)))
            continue;
        buffer_add_char(&text, ',');
        json_print_name(&text, key);
        buffer_add_char(&text, ':');
        json_print_name(&text, span_of_json(json_object_iter_value(at)));
    }
    print_roles(&text, layout);
    buffer_add_char(&text, '}');
    return buffer_ok(&text, error) ? arena_copy(arena, buffer_span(&text), error) : NULL;
}

/* Moves the offset on to the next member's data. */
static void print_entry(struct buffer *out, const struct tensor_path *member, uint64_t *offset)
{
    buffer_add_char(out, ',');
    json_print_name(out, stored_name(member));
    buffer_printf(out, ":{\"dtype\":\"%s\",\"shape\":", tensor_dtype(member->tensor)->safetensors);
    shape_print(out, member->tensor->shape);
    buffer_printf(out, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", *offset,
                  *offset + packed_size(member->tensor));
    *offset += packed_size(member->tensor);
}

/* The rows are the header's start, an entry for each member, the header's end, and the data. */
static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    const struct export_layout *layout = context;
    size_t count = layout->count;
    uint64_t row = cursor->row++;
    if (row > count + 1) {
        const struct tensor *tensor = export_member(layout, row - count - 2)->tensor;
        struct overlap wanted = window_claim(window, packed_size(tensor));
        return tensor_read_packed(tensor, wanted.offset, wanted.out, wanted.size, error);
    }
    if (row == 0) {
        buffer_add_integer(&text, header_size(layout), sizeof(uint64_t));
        buffer_printf(&text, "{\"" METADATA_KEY "\":%s", layout->metadata);
    } else if (row <= count) {
        print_entry(&text, export_member(layout, row - 1), &cursor->part);
    } else {
        buffer_add_char(&text, '}');
        buffer_add_repeated(&text, ' ', -(window->position + 1) % 8);
    }
    return window_flush(window, &text, error);
}

/* The format allows no gaps, so this is the only way to have every tensor aligned. */
static int widest_first(const void *a, const void *b, void *context)
{
    const struct tensor_path *candidates = ((const struct export_layout *)context)->candidates;
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    int order =
        ORDER(candidates[second].tensor->element_size, candidates[first].tensor->element_size);
    return order ? order : ORDER(first, second);
}

static bool lay_out(struct export_layout *layout, struct arena *arena, struct error *error)
{
    qsort_r(layout->members, layout->count, sizeof *layout->members, widest_first, layout);
    for (size_t i = 0; i < layout->count; i++) {
        const struct tensor *tensor = export_member(layout, i)->tensor;
        if (tensor->fault)
            return fail_with(error, tensor->fault);
        layout->data_size += packed_size(tensor);
    }
    layout->metadata = metadata_of(layout, arena, error);
    if (!layout->metadata)
        return false;
    layout->rows = rows_measure(2 * layout->count + 2, put_row, layout, arena, error);
    if (!layout->rows)
        return false;
    return header_size(layout) <= LIMIT_HEADER_BYTES ||
           fail(error, ERROR_LIMIT,
                "%s has too many tensors for the 100 MB header of safetensors; use npz",
                layout->model->location.path);
}

const struct export_format safetensors_export = {
    .rules = {.title = TITLE, .can_hold = can_hold, .can_name = can_name, .finds_scales = true},
    .lay_out = lay_out,
    .put_row = put_row,
};

static void *prepare(struct model_edit *edit, struct error *error)
{
    void *plan = export_prepare(edit, &safetensors_export, error);
    for (size_t i = 0; plan && i < edit->count; i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        if (entry->values && entry->values->dtype == DTYPE_COMPLEX64) {
            edit_note(edit, "%s is complex64, so the file needs safetensors 0.7 or later to open",
                      show(entry->path).text);
            break;
        }
    }
    return plan;
}

const struct writer safetensors_writer = {TITLE, prepare, export_write};
