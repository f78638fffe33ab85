/* A folder with a base and an adapter, or with one model that is ported; see folder.h. */
#include "folder.h"
#include "whole_tree.h"

#include "base/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(folder_remove) struct folder folder = folder_write(span_of_input(data, size));
    struct error error;
    const char *adapter = path_join(folder.path, "lora", &folder.arena, &error);
    const char *model = path_join(folder.path, "model", &folder.arena, &error);
    REQUIRE(adapter && model);
    const struct derivation of_base[] = {{.adapter = adapter},
                                         {.adapter = adapter, .minus = folder.path}};
    for (size_t i = 0; i < COUNT_OF(of_base); i++)
        fuzz_tree_with(folder.path, &(struct tree_options){.derivation = of_base[i]});
    fuzz_tree_with(model,
                   &(struct tree_options){.derivation = {.average = "1", .layout = "pytorch"}});
    fuzz_tree_with(model, &(struct tree_options){.derivation.layout = "pytorch"});
    return 0;
}
