#include "formats/numpy/pickled_arrays.h"

#include "formats/pytorch/numpy_values.h"
#include "formats/pytorch/walk.h"

bool add_pickled_arrays(struct tensor_list *list, struct span scope, struct region pickle,
                        struct pickles *pickles, size_t *count, struct error *error)
{
    static const struct buffer no_extras;
    AUTO(problems_free) struct problems unused_notes = {0};
    AUTO(buffer_free) struct buffer unused_roles = {0};
    const struct py_value *array = pickle_load(pickles, pickle.source, &pickle.offset, error);
    if (!array)
        return false;
    struct saved_value saved = {.root = numpy_objects(array), .source = pickle.source};
    struct tensor_sink sink = {.list = list,
                               .saved = &saved,
                               .pickles = pickles,
                               .error = error,
                               .notes = &unused_notes,
                               .extras = &no_extras};
    size_t before = BUFFER_COUNT(&list->tensors, struct tensor);
    bool is_walked = !saved.root || walk_value(&sink, scope, &unused_roles);
    *count = BUFFER_COUNT(&list->tensors, struct tensor) - before;
    return is_walked;
}
