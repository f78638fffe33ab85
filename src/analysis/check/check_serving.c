#include "analysis/check/check_serving.h"

#include "analysis/check/check.h"
#include "catalog/locate.h"
#include "formats/registry.h"
#include "serving/checks.h"

bool check_serving(const char *base, const char *tags, struct findings *findings,
                   struct error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(store_release) struct store *store = store_new(base, false, error);
    struct problems *problems = &findings->problems;
    const struct serving_checks *serving = formats_serving_checks();
    const char *directory;
    if (!store || !serving->find_version(store, base, &directory, problems, &arena, error))
        return false;
    if (!directory)
        return true;
    struct model_options options = {
        .tags = tags, .verification = VERIFY_AS_READ, .lenient = true, .will_serve = true};
    struct location location;
    AUTO(model_release)
    struct model *model = locate(store, directory, &location, &arena, error)
                              ? model_open(&location, &options, error)
                              : NULL;
    if (!model)
        return problems_absorb(problems, directory, error);
    return serving->check_loading(model, problems, error) && check_model(model, findings, error);
}
