#include "catalog/discovery.h"

void discovery_free(struct discovery *discovery)
{
    buffer_free(&discovery->found);
    buffer_free(&discovery->examined);
    buffer_free(&discovery->parts);
    arena_free(&discovery->arena);
}

bool pass_over(struct discovery *discovery, struct error *error)
{
    if (!error_is_permanent(error))
        return error->code == ERROR_CHANGED || error->code == ERROR_IO;
    return discovery->failure || (discovery->failure = arena_fault(&discovery->arena, error));
}
