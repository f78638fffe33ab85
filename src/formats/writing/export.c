#include "formats/writing/export.h"

#include "formats/writing/target.h"
#include "output/transfer.h"

struct export_plan {
    const struct export_format *format;
    struct export_layout layout;
    struct target *target;
};

bool export_lay_out(struct export_layout *layout, struct model_edit *edit, struct contents contents,
                    const struct export_format *format, struct error *error)
{
    struct tensor_path *named = ARENA_NEW(&edit->arena, struct tensor_path, contents.count, error);
    uint32_t *members = ARENA_NEW(&edit->arena, uint32_t, contents.count, error);
    uint8_t *roles = ARENA_NEW(&edit->arena, uint8_t, contents.count, error);
    if (!named || !members || !roles)
        return false;
    for (uint32_t i = 0; i < contents.count; i++) {
        const struct tensor_edit *entry = &edit->tensors[contents.items[i].number];
        named[i] = (struct tensor_path){.path = contents.items[i].key, .tensor = entry->values};
        roles[i] = (uint8_t)entry->role;
        members[i] = i;
    }
    *layout = (struct export_layout){.model = edit->model,
                                     .candidates = named,
                                     .roles = roles,
                                     .members = members,
                                     .count = contents.count};
    return format->lay_out(layout, &edit->arena, error);
}

struct export_reading {
    struct export_layout *layout;
    const struct export_format *format;
};

static bool read_export(void *context, uint64_t offset, char *out, size_t size, struct error *error)
{
    const struct export_reading *reading = context;
    return rows_read(reading->layout->rows, reading->format->put_row, reading->layout,
                     window_on(offset, out, size), error);
}

bool export_fill(struct output *output, const struct model_edit *edit, struct export_layout *layout,
                 const struct export_format *format, struct error *error)
{
    struct export_reading reading = {.layout = layout, .format = format};
    struct payload payload = {.size = layout->rows->size, .read = read_export, .context = &reading};
    output->withheld = withheld_by_inputs(edit);
    return output_create_durable(output, error) &&
           output_fill(output, &payload, edit->progress, error) && output_sync(output, error);
}

void *export_prepare(struct model_edit *edit, const struct export_format *format,
                     struct error *error)
{
    struct export_plan *plan = ARENA_NEW(&edit->arena, struct export_plan, 1, error);
    if (!plan)
        return NULL;
    plan->format = format;
    plan->target = target_new(edit, error);
    struct contents contents;
    bool is_prepared = plan->target && may_write_file(edit, plan->target->path, error) &&
                       contents_choose(&contents, edit, &format->rules, error) &&
                       export_lay_out(&plan->layout, edit, contents, format, error);
    return is_prepared ? plan : NULL;
}

bool export_write(struct model_edit *edit, void *prepared, struct error *error)
{
    struct export_plan *plan = prepared;
    struct target *target = plan->target;
    if (!target_open(target, &edit->arena, error))
        return false;
    AUTO(output_end) struct output output;
    return output_begin(&output, &target->folder, target->name, error) &&
           export_fill(&output, edit, &plan->layout, plan->format, error) &&
           commit_for(edit, &output, error) && destination_sync(&target->folder, error);
}
