/* A Hugging Face folder: its config, its tokenizer and its weights, with a NUL after the first two.
 */
#include "analysis/check/check.h"
#include "analysis/edit/edit.h"
#include "catalog/locate.h"
#include "folder.h"
#include "whole_tree.h"

static void check_whole(const char *path)
{
    struct work_done work = {0};
    struct error error = {0};
    AUTO(findings_free) struct findings findings = {.work = &work};
    budget_start_operation();
    if (!check_path(path, &(struct model_options){0}, &findings, &error))
        require_explained(&error);
}

/* This rewrites the config, and writes nothing. */
static void plan_cast(const char *path)
{
    static const struct change cast = {.kind = CHANGE_CAST, .argument = "float16"};
    struct edit_request request = {
        .changes = &cast, .change_count = 1, .destination = "no-such-copy/", .shard_size = 64};
    struct error error = {0};
    budget_start_operation();
    AUTO(model_release)
    struct model *model = model_open_path(path, &(struct model_options){0}, &error);
    AUTO(edit_plan_free) struct edit_plan plan = {0};
    if (!model || !edit_plan(&plan, model, &request, &error))
        require_explained(&error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span rest = span_of_input(data, size);
    AUTO(folder_remove) struct folder folder = folder_new();
    for (const char *const *name = WORDS("config.json", "tokenizer.json"); *name; name++) {
        struct span content = span_before(rest, '\0');
        folder_add(&folder, *name, content);
        rest = span_from(rest, content.size + 1);
    }
    folder_add(&folder, "model.safetensors", rest);
    fuzz_tree(folder.path, VERIFY_SMALL_FIRST);
    check_whole(folder.path);
    plan_cast(folder.path);
    return 0;
}
