#include "analysis/diff/configs.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/real.h"
#include "model/json.h"

struct config_walk {
    struct details *details;
    struct buffer path; /* "rope_parameters.rope_theta" */
};

static void config_walk_free(struct config_walk *walk)
{
    buffer_free(&walk->path);
}

/* These tell who saved the model and from where, and nothing of what it is. */
static bool is_provenance(struct span key)
{
    return span_among(
        key, WORDS("_diffusers_version", "_name_or_path", "peft_version", "transformers_version"));
}

static bool same_value(const json_t *a, const json_t *b)
{
    if (json_is_real(a) != json_is_real(b) && json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    return json_equal(a, b);
}

static bool is_subset(const json_t *some, const json_t *all)
{
    for (size_t i = 0; i < json_array_size(some); i++) {
        size_t at = 0;
        while (at < json_array_size(all) &&
               !json_equal(json_array_get(some, i), json_array_get(all, at)))
            at++;
        if (at == json_array_size(all))
            return false;
    }
    return true;
}

/* peft saves a set, in whichever order Python happens to hold it. */
static bool same_targets(struct span key, const json_t *a, const json_t *b)
{
    size_t size = json_array_size(a);
    return span_is(key, "target_modules") && size && size <= KIB && size == json_array_size(b) &&
           is_subset(a, b) && is_subset(b, a);
}

static void print_value(struct buffer *out, const json_t *value)
{
    if (!value || json_is_real(value)) {
        buffer_add_text(out, value ? double_shortest(json_real_value(value)).text : "none");
        return;
    }
    AUTO(free_pointer) char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    out->failed |= !text;
    buffer_add_text(out, text ? show(span_of(text)).text : "");
}

static void add_change(struct config_walk *walk, const json_t *a, const json_t *b)
{
    struct details *details = walk->details;
    struct detail detail = {
        .side = "config", .name = buffer_span(&walk->path), .change = "changed"};
    if (!a || !b)
        detail.change = change_name(a ? CHANGE_REMOVED : CHANGE_ADDED);
    print_value(&details->message, a);
    buffer_add_text(&details->message, " -> ");
    print_value(&details->message, b);
    details->items.failed |= !arena_keep(details->arena, &detail.name, details->error);
    details_add(details, detail);
}

static void compare_objects(struct config_walk *walk, json_t *a, json_t *b, int depth);

/* Either value may be NULL. */
static void compare_member(struct config_walk *walk, struct span key, json_t *a, json_t *b,
                           int depth)
{
    if (is_provenance(key) || same_targets(key, a, b))
        return;
    size_t outer_size = walk->path.size;
    buffer_add_text(&walk->path, depth ? "." : "");
    buffer_add_span(&walk->path, key);
    bool may_enter = depth < LIMIT_NESTING && walk->path.size < KIB;
    if (json_is_object(a) && json_is_object(b) && may_enter)
        compare_objects(walk, a, b, depth + 1);
    else if (!same_value(a, b))
        add_change(walk, a, b);
    walk->path.size = outer_size;
}

static struct span key_at(void *member)
{
    return (struct span){.data = json_object_iter_key(member),
                         .size = json_object_iter_key_len(member)};
}

/* transformers 5 has renamed torch_dtype. */
static json_t *counterpart_in(const json_t *object, struct span key)
{
    json_t *value = json_object_getn(object, key.data, key.size);
    if (value || !span_among(key, WORDS("dtype", "torch_dtype")))
        return value;
    return json_object_get(object, span_is(key, "dtype") ? "torch_dtype" : "dtype");
}

static void compare_objects(struct config_walk *walk, json_t *a, json_t *b, int depth)
{
    for (void *at = json_object_iter(a); at; at = json_object_iter_next(a, at)) {
        struct span key = key_at(at);
        compare_member(walk, key, json_object_iter_value(at), counterpart_in(b, key), depth);
    }
    for (void *at = json_object_iter(b); at; at = json_object_iter_next(b, at)) {
        struct span key = key_at(at);
        if (!counterpart_in(a, key))
            compare_member(walk, key, NULL, json_object_iter_value(at), depth);
    }
}

bool compare_configs(struct details *details, const struct model_config *a,
                     const struct model_config *b)
{
    const struct fault *fault = a->fault ? a->fault : b->fault;
    if (fault)
        return fail(details->error, fault->code, "%s, or leave out --graph", fault->message);
    AUTO(config_walk_free) struct config_walk walk = {.details = details};
    compare_objects(&walk, a->settings, b->settings, 0);
    return buffer_ok(&walk.path, details->error) && buffer_ok(&details->items, details->error);
}
