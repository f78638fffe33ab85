#include "catalog/identify.h"

#include "archive/open_archive.h"
#include "formats/foreign.h"
#include "formats/registry.h"

bool identify(struct store *store, const char *path, struct identity *identity, struct arena *arena,
              struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = store_open(store, path, &scratch, error);
    char bytes[FOREIGN_HEAD_SIZE];
    struct span head = {bytes, source ? MIN(source->size, sizeof bytes) : 0};
    struct location location;
    struct bid bid;
    *identity = (struct identity){.location.store = store};
    if (!source || !source_read_step(source, 0, bytes, head.size, error) ||
        !formats_probe(store, source, &location, &bid, &scratch, error))
        return false;
    /* A tar starts with a file's name, which may look like the start of anything. */
    identity->is_archive = bid.certainty <= CERTAINTY_LIKELY && starts_as_archive(head);
    if (identity->is_archive)
        return true;
    if (!location.format) {
        identity->foreign = name_foreign(head);
        return true;
    }
    identity->is_certain = bid.certainty > CERTAINTY_LIKELY;
    identity->is_accessory = bid.is_accessory;
    identity->location.format = location.format;
    identity->location.path = arena_copy(arena, span_of(location.path), error);
    identity->location.directory = location.directory ? identity->location.path : NULL;
    return identity->location.path;
}
