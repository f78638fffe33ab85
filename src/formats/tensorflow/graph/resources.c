#include "formats/tensorflow/graph/resources.h"

static bool is_test(struct span op)
{
    return span_is(op, "VarIsInitializedOp") || span_is(op, "IsVariableInitialized");
}

bool op_only_reads(struct span op)
{
    static const char *const starts[] = {"LookupTableExport",
                                         "LookupTableFind",
                                         "LookupTableSize",
                                         "ReadVariableOp",
                                         "ResourceGather",
                                         "VariableShape",
                                         NULL};
    return span_starts_with_any(op, starts) || is_test(op);
}

static bool fills(struct span op)
{
    return span_among(op,
                      WORDS("Assign", "AssignVariableOp", "DeserializeIterator", "MakeIterator")) ||
           span_starts_with(op, "InitializeTable") || span_starts_with(op, "LookupTableImport");
}

uint32_t resource_input(const struct step *step)
{
    return span_is(step_op(step), "MakeIterator");
}

bool is_iterator(const struct resource *resource)
{
    return span_starts_with(resource->step->vertex->node->op->name, "Iterator");
}

bool lasts_one_run(const struct resource *resource)
{
    return span_starts_with(resource->step->vertex->node->op->name, "Anonymous");
}

static bool hands_on(const struct step *step)
{
    return step->kind == STEP_OP &&
           (step->vertex->kind == VERTEX_SWITCH || step->vertex->kind == VERTEX_ENTER);
}

static void note_use(struct resource *resource, const struct step *step, size_t input)
{
    struct span op = step_op(step);
    /* There is no telling what these do with it. */
    bool is_opaque = step->kind != STEP_OP || !step->vertex->stock || step->vertex->block_count ||
                     span_is(op, "IteratorToStringHandle");
    if (is_opaque || (input == resource_input(step) && fills(op))) {
        resource->is_filled = resource->is_changed = true;
    } else if (is_test(op)) {
        resource->is_tested = true;
    } else if (!span_is(op, "DisableCopyOnRead") && !span_is(op, "DestroyResourceOp")) {
        resource->is_needed = true;
        resource->is_needed_first |= !resource->is_filled && !step->depth;
        resource->is_changed |= step->vertex->stock->has_effect && !op_only_reads(op);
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
        struct resource resource = {trace->steps[i].name, &trace->steps[i]};
        if (!is_resource(resource.step))
            continue;
        /* A mutable table can be used while it is empty. */
        resource.is_filled = span_starts_with(resource.step->vertex->node->op->name, "Mutable");
        BUFFER_PUSH(&all, resource);
    }
    size_t count = BUFFER_COUNT(&all, struct resource);
    all.failed |= !sort_stably(&all, sizeof(struct resource), resource_order);
    if (!(resources->items = arena_adopt(arena, &all, error)))
        return false;
    struct resource *items = resources->items;
    for (size_t i = 0; i < count; i++)
        if (!i || resource_order(&items[resources->count - 1], &items[i]))
            items[resources->count++] = items[i];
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
            resources->of_step[i] = resources_find(resources, &(struct resource){step->name, step});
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
