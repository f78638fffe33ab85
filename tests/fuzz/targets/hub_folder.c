/* A Hugging Face folder: its config, its tokenizer and its weights, with a NUL after the first two.
 * If the config names a class of pipeline, it is that one's index too, and the rest is a part. */
#include "analysis/edit/edit.h"
#include "catalog/locate.h"
#include "folder.h"
#include "whole_tree.h"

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
    struct span config = span_before(rest, '\0');
    rest = span_from(rest, config.size + 1);
    struct span tokenizer = span_before(rest, '\0');
    struct span weights = span_from(rest, tokenizer.size + 1);
    if (span_contains(config, "Pipeline")) {
        folder_add(&folder, "model_index.json", config);
        folder_add(&folder, "unet/config.json", config);
        folder_add(&folder, "unet/diffusion_pytorch_model.safetensors", weights);
    } else {
        folder_add(&folder, "config.json", config);
        folder_add(&folder, "model.safetensors", weights);
    }
    folder_add(&folder, "tokenizer.json", tokenizer);
    fuzz_tree(folder.path, VERIFY_SMALL_FIRST);
    fuzz_check(folder.path);
    plan_cast(folder.path);
    return 0;
}
