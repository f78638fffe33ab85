#include "tool/match_report.h"

#include "base/limits.h"
#include "model/json.h"

static json_t *json_paths(const struct span *paths, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_with_item(list, json_name(paths[i]));
    return list;
}

static json_t *json_how(unsigned how)
{
    json_t *list = json_array();
    for (unsigned bit = 0; bit < HOW_COUNT; bit++)
        if (how >> bit & 1)
            list = json_with_item(list, json_string(how_name(bit)));
    return list;
}

static json_t *json_axes(const struct matched_weight *weight)
{
    if (!weight->finding.axes)
        return json_null();
    json_t *list = json_array();
    for (int axis = 0; axis < weight->shape.rank; axis++)
        list = json_with_item(list, json_integer(weight->finding.axes[axis]));
    return list;
}

static json_t *json_place(const struct matched_weight *weight)
{
    int64_t index[LIMIT_RANK];
    if (!weight->finding.deviation.differing)
        return json_null();
    shape_unravel(weight->shape, weight->finding.deviation.at, index);
    return json_shape((struct shape){.dims = index, .rank = weight->shape.rank});
}

static json_t *json_reason(const struct finding *finding)
{
    AUTO(buffer_free) struct buffer text = {0};
    if (finding->fold)
        buffer_printf(&text, "%s%s", finding->fold, finding->reason ? "; " : "");
    buffer_add_text(&text, finding->reason ? finding->reason : "");
    if (text.failed)
        return NULL;
    return text.size ? json_name(buffer_span(&text)) : json_null();
}

static json_t *json_question(const struct finding *finding)
{
    bool has_one = verdict_passes(finding->verdict) && finding->question;
    return has_one ? json_name(span_of(finding->question)) : json_null();
}

static json_t *json_weight(const struct matched_weight *weight)
{
    const struct finding *finding = &weight->finding;
    const struct deviation *deviation = &finding->deviation;
    return json_pack("{so so ss so so so so so so ss so so}", "a", json_name(weight->path), "b",
                     json_paths(weight->counterparts, weight->counterpart_count), "verdict",
                     verdict_name(finding->verdict), "how", json_how(finding->how), "axes",
                     json_axes(weight), "differing",
                     json_count(deviation->compared, deviation->differing), "max_abs",
                     json_figure(deviation->compared, deviation->largest), "at", json_place(weight),
                     "reason", json_reason(finding), "placement",
                     placement_name(finding->placement), "open", json_question(finding), "error",
                     json_figure(finding->loss.is_measured, finding->loss.relative));
}

void print_match_as_json(struct buffer *out, const struct match *match, struct error *error)
{
    json_t *weights = json_array();
    for (size_t i = 0; i < match->count; i++)
        weights = json_with_item(weights, json_weight(&match->weights[i]));
    json_t *unexplained = json_array();
    for (size_t i = 0; i < match->unexplained_count; i++)
        unexplained = json_with_item(unexplained, json_name(match->unexplained[i].path));
    json_t *all = json_pack("{sb so so so}", "matched", match->is_matched, "weights", weights,
                            "only_in_b", json_paths(match->only_in_b, match->only_in_b_count),
                            "unexplained_in_b", unexplained);
    out->failed |= !json_print(out, all, error);
}
