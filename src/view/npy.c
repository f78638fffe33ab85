#include "formats/numpy/write_npy.h"
#include "view/views.h"

/* One whose type is lost has a file that fails, or a copy of npy/ would lack it in silence. */
static bool npy_exists(const struct subject *subject)
{
    return npy_can_hold(subject->tensor) || tensor_is_damaged(subject->tensor);
}

static bool npy_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    if (!npy_can_hold(subject->tensor))
        return fail_with(error, subject->tensor->fault);
    struct window nothing = {0};
    bool measured = npy_put(subject->tensor, &nothing, error);
    *size = nothing.position;
    return measured;
}

static bool npy_read(const struct subject *subject, struct window window, struct error *error)
{
    return npy_put(subject->tensor, &window, error);
}

const struct view npy_view = {.exists = npy_exists, .size = npy_size, .read = npy_read};
