#include "formats/keras/legacy.h"

#include "base/escape.h"
#include "formats/keras/variables.h"

#include <inttypes.h>

#define MODEL_GROUP "model_weights"
#define OPTIMIZER_GROUP "optimizer_weights"

/* A list of more than 64 kB is split into weight_names0, weight_names1 and so on. */
static bool is_layer_group(const struct hdf5_outline *outline, struct span group)
{
    return hdf5_attribute(outline, group, "weight_names") ||
           hdf5_attribute(outline, group, "weight_names0");
}

bool has_legacy_weights(const struct hdf5_outline *outline)
{
    for (size_t i = 0; i < outline->attribute_count; i++)
        if (span_among(outline->attributes[i].name,
                       WORDS("weight_names", "layer_names", "layer_names0")))
            return true;
    return false;
}

/* A slash in a layer's name makes groups within groups. Empty if the key lies in no layer's. */
static struct span layer_group_of(const struct hdf5_outline *outline, struct span key)
{
    do
        key = span_parent(key);
    while (key.size && !is_layer_group(outline, key));
    return key;
}

bool label_legacy_weights(const struct hdf5_outline *outline, const struct keras_config *config,
                          const struct tensor_set *set, struct tensor_label *labels,
                          struct arena *arena, struct error *error)
{
    for (size_t first = 0, past = 0; first < set->count; first = past) {
        struct span key = set->tensors[first].key;
        struct span group = layer_group_of(outline, key);
        bool is_optimizer = span_starts_with(key, OPTIMIZER_GROUP "/");
        if (is_optimizer || !group.size) {
            labels[past++].role = is_optimizer ? ROLE_OPTIMIZER : ROLE_WEIGHT;
            continue;
        }
        for (; past < set->count &&
               span_equal(layer_group_of(outline, set->tensors[past].key), group);
             past++)
            labels[past].name = span_from(set->tensors[past].key, group.size + 1);
        struct span owner =
            span_from(group, span_starts_with(group, MODEL_GROUP "/") ? sizeof MODEL_GROUP : 0);
        bool is_top = span_is(owner, "top_level_model_weights");
        struct variable_group variables = {is_top ? NULL : config, is_top ? SPAN("") : owner,
                                           &set->tensors[first], &labels[first], past - first};
        if (!label_variable_group(&variables, arena, error))
            return false;
    }
    return true;
}

static size_t count_below(const struct tensor_set *set, struct span group, struct buffer *bound)
{
    size_t ends[2];
    for (size_t i = 0; i < 2; i++) {
        bound->size = 0;
        buffer_add_span(bound, group);
        buffer_add_char(bound, (char)('/' + i));
        ends[i] =
            span_lower_bound(buffer_span(bound), set->tensors, set->count, sizeof *set->tensors);
    }
    return ends[1] - ends[0];
}

void report_missing_variables(const struct hdf5_outline *outline, const struct tensor_set *set,
                              struct problems *problems)
{
    AUTO(buffer_free) struct buffer bound = {0};
    for (size_t i = 0; i < outline->attribute_count; i++) {
        const struct hdf5_attribute *list = &outline->attributes[i];
        if (!span_is(list->name, "weight_names") || !list->group.size)
            continue;
        size_t held = count_below(set, list->group, &bound);
        if (held < list->elements && !bound.failed)
            problems_report(problems, SEVERITY_ERROR, problem_of_error(ERROR_DAMAGED), set->path,
                            "%s holds %zu of the %" PRIu64
                            " weights that /%s lists, so its saving failed part of the way; save "
                            "it again",
                            set->path, held, list->elements, show(list->group).text);
    }
}
