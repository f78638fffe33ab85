#include "model/graph/resources.h"

static bool hands_on(const struct step *step)
{
    return step->kind == STEP_OP &&
           (step->vertex->kind == VERTEX_SWITCH || step->vertex->kind == VERTEX_ENTER);
}

static void note_use(struct resource *resource, const struct step *step, size_t input)
{
    const struct op_traits *traits = step_traits(step);
    enum resource_use use =
        traits && !step->vertex->block_count ? traits->resource_use : RESOURCE_UNKNOWN;
    if (use == RESOURCE_UNKNOWN || (use == RESOURCE_FILLED && input == traits->resource_input)) {
        resource->is_filled = true;
        resource->is_changed = true;
    } else if (use == RESOURCE_TESTED) {
        resource->is_tested = true;
    } else if (use != RESOURCE_IGNORED) {
        resource->is_needed = true;
        resource->is_needed_first |= !resource->is_filled && !step->depth;
        resource->is_changed |= traits->has_effect;
    }
}

static int resource_order(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : ORDER(((const struct resource *)a)->step->kind,
                         ((const struct resource *)b)->step->kind);
}

struct resource *resources_find(const struct resources *resources, const struct resource *other)
{
    return bsearch(other, resources->items, resources->count, sizeof *other, resource_order);
}

static bool is_resource(const struct step *step)
{
    return step->kind == STEP_VARIABLE || step->kind == STEP_TABLE;
}

static bool list_resources(struct resources *resources, const struct trace *trace,
                           struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer all = {0};
    for (size_t i = 0; i < trace->count; i++) {
        struct resource resource = {.name = trace->steps[i].name, .step = &trace->steps[i]};
        if (!is_resource(resource.step))
            continue;
        resource.is_filled = resource.step->vertex->traits->starts_filled;
        BUFFER_PUSH(&all, resource);
    }
    size_t count = BUFFER_COUNT(&all, struct resource);
    all.failed |= !sort_stably(&all, sizeof(struct resource), resource_order);
    resources->items = arena_adopt(arena, &all, error);
    if (!resources->items)
        return false;
    resources->count =
        drop_repeats(resources->items, count, sizeof(struct resource), resource_order);
    return true;
}

bool resources_of(struct resources *resources, const struct trace *trace, struct arena *arena,
                  struct error *error)
{
    *resources =
        (struct resources){.of_step = ARENA_NEW(arena, struct resource *, trace->count, error)};
    if (!resources->of_step || !list_resources(resources, trace, arena, error))
        return false;
    for (size_t i = 0; i < trace->count; i++) {
        const struct step *step = &trace->steps[i];
        if (is_resource(step))
            resources->of_step[i] =
                resources_find(resources, &(struct resource){.name = step->name, .step = step});
        for (size_t n = 0; n < step->input_count; n++) {
            struct resource *resource = resources->of_step[step->inputs[n].step];
            if (resource && n == 0 && hands_on(step))
                resources->of_step[i] = resource;
            else if (resource)
                note_use(resource, step, n);
        }
    }
    for (size_t i = 0; i < trace->result_count; i++)
        if (resources->of_step[trace->results[i].step])
            resources->of_step[trace->results[i].step]->is_needed = true;
    return true;
}
