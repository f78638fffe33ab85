/* The safetensors exports: a JSON header, and then the tensors as they lie in their shards. */
#include "view/export.h"
#include "view/json.h"

#include <inttypes.h>

#define LARGEST_HEADER 100000000 /* what readers accept */

static bool can_hold(const struct tensor *tensor)
{
    return tensor_dtype(tensor)->safetensors;
}

/* Not known yet while the rows are being measured. */
static uint64_t header_size(const struct export_layout *layout)
{
    return layout->rows ? layout->rows->size - layout->members_size - sizeof(uint64_t) : 0;
}

static void print_entry(struct buffer *out, const struct export_member *member)
{
    buffer_add_char(out, ',');
    json_print_name(out,
                    span_is(member->name, "__metadata__") ? SPAN("%5F_metadata__") : member->name);
    buffer_printf(out, ":{\"dtype\":\"%s\",\"shape\":", tensor_dtype(member->tensor)->safetensors);
    shape_print(out, member->tensor->shape);
    buffer_printf(out, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", member->offset,
                  member->offset + member->size);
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
        const struct export_member *member = &layout->members[row - count - 2];
        struct overlap wanted = window_claim(window, member->size);
        return tensor_read(member->tensor, wanted.offset, wanted.out, wanted.size, error);
    }
    if (row == 0) {
        buffer_add_integer(&text, header_size(layout), sizeof(uint64_t));
        buffer_add_text(&text, "{\"__metadata__\":{\"format\":\"tf\"}");
    } else if (row <= count) {
        print_entry(&text, &layout->members[row - 1]);
    } else {
        buffer_add_char(&text, '}');
        buffer_add_repeated(&text, ' ', -(window->position + 1) % 8);
    }
    return window_flush(window, &text, error);
}

/* The format allows no gaps, so this is the only way to have every tensor aligned. */
static int widest_first(const void *a, const void *b)
{
    const struct export_member *first = a;
    const struct export_member *second = b;
    int order = ORDER(second->tensor->element_size, first->tensor->element_size);
    return order ? order : span_compare(first->name, second->name);
}

static bool lay_out(struct export_layout *layout, struct arena *arena, struct error *error)
{
    sort_items(layout->members, layout->count, sizeof *layout->members, widest_first);
    for (struct export_member *member = layout->members; member < layout->members + layout->count;
         member++) {
        if (!tensor_size(member->tensor, &member->size, error))
            return false;
        member->offset = layout->members_size;
        layout->members_size += member->size;
    }
    if (!(layout->rows = rows_measure(2 * layout->count + 2, put_row, layout, arena, error)))
        return false;
    return header_size(layout) <= LARGEST_HEADER ||
           fail(error, ERROR_LIMIT,
                "%s has too many tensors for the 100 MB header of safetensors; use the npz export",
                layout->model->location.path);
}

const struct export_format safetensors_format = {can_hold, lay_out, put_row};
