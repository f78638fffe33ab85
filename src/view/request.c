/* request.json */
#include "serving/request.h"
#include "view/views.h"

static bool request_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    struct window nothing = {0};
    bool measured = request_put(subject->graph, subject->signature, &nothing, error);
    *size = nothing.position;
    return measured;
}

static bool request_read(const struct subject *subject, struct window window, struct error *error)
{
    return request_put(subject->graph, subject->signature, &window, error);
}

const struct view request_view = {.size = request_size, .read = request_read, .is_costly = true};
