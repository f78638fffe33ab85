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
        return error_is_in_files_or_disk(error);
    return discovery->failure || (discovery->failure = arena_fault(&discovery->arena, error));
}
