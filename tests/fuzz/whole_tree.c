#include "whole_tree.h"

#include "analysis/check/check.h"
#include "folder.h"
#include "tree/tree.h"

#include <jansson.h>

static bool read_file(void *file, uint64_t offset, void *out, size_t size, struct error *error)
{
    return tree_file_read(file, offset, out, size, error);
}

static void require_json(struct tree_file *file)
{
    char text[LONGEST_READ];
    struct error error;
    size_t size = tree_file_size(file);
    if (size > sizeof text || !tree_file_read(file, 0, text, size, &error))
        return;
    json_t *value = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, &(json_error_t){0});
    /* Valid JSON, but jansson takes no NUL in a key. */
    REQUIRE(value || span_contains((struct span){text, size}, "\\u0000"));
    json_decref(value);
}

static bool visit_file(struct tree *tree, const struct node *node, bool is_json,
                       struct error *error)
{
    AUTO(tree_file_release) struct tree_file *file = tree_file_open(tree, node->id, error);
    if (!file)
        return false;
    REQUIRE(!node->is_unreadable && tree_file_size(file) == node->size && node->size <= INT64_MAX);
    if (require_consistent_reads(read_file, file, node->size) && is_json)
        require_json(file);
    return true;
}

static bool visit_link(struct tree *tree, const struct node *node, struct error *error)
{
    AUTO(buffer_free) struct buffer target = {0};
    if (!tree_read_link(tree, node->id, &target, error))
        return false;
    REQUIRE(target.size == node->size);
    return true;
}

static bool visit_directory(struct tree *tree, node_id id, struct error *error);

static bool visit_entry(struct tree *tree, node_id parent, const struct tree_entry *entry,
                        struct error *error)
{
    struct span name = span_of(entry->name);
    struct node node;
    REQUIRE(name.size && !span_contains(name, "/") && !span_is(name, ".") && !span_is(name, ".."));
    budget_start_operation();
    if (!tree_lookup(tree, parent, name, &node, error))
        return false;
    /* This also shows that no name is listed twice. */
    REQUIRE(node.id == entry->node.id && node.kind == entry->node.kind);
    if (node.kind == NODE_DIRECTORY)
        return visit_directory(tree, node.id, error);
    if (node.kind == NODE_LINK)
        return visit_link(tree, &node, error);
    bool is_json = span_is(name, "summary.json") || span_is(name, "signature.json") ||
                   span_is(name, "request.json") || span_is(name, "metadata.json");
    return visit_file(tree, &node, is_json, error);
}

static bool visit_directory(struct tree *tree, node_id id, struct error *error)
{
    AUTO(tree_directory_release)
    struct tree_directory *directory = tree_directory_open(tree, id, error);
    struct tree_entry entry;
    for (uint64_t position = 0;
         directory && tree_directory_next(directory, &position, &entry, error);) {
        if (!entry.node.id)
            return true;
        error->code = ERROR_NONE;
        if (!visit_entry(tree, id, &entry, error))
            require_explained(error);
        budget_start_operation();
    }
    return false;
}

void fuzz_tree_with(const char *model, const struct tree_options *options)
{
    struct error error = {0};
    budget_start_input();
    AUTO(tree_release) struct tree *tree = tree_open(&model, 1, options, &error);
    if (!tree || !visit_directory(tree, ROOT_NODE, &error))
        require_explained(&error);
}

void fuzz_tree(const char *model, enum verification verification)
{
    fuzz_tree_with(model, &(struct tree_options){.model.verification = verification});
}

void fuzz_check(const char *model)
{
    struct work_done work = {0};
    struct error error = {0};
    AUTO(findings_free) struct findings findings = {.work = &work};
    budget_start_operation();
    if (!check_path(model, &(struct model_options){0}, &findings, &error))
        require_explained(&error);
}

void fuzz_file(struct span content)
{
    AUTO(folder_remove) struct folder folder = folder_new();
    fuzz_tree(folder_add(&folder, "model", content), VERIFY_SMALL_FIRST);
}
