#include "formats/pytorch/records.h"

#include "base/escape.h"

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : (unsigned char)letter;
}

/* Not strncasecmp, which stops at a NUL and follows the locale. */
static int compare_caseless(struct span a, struct span b)
{
    for (size_t i = 0; i < MIN(a.size, b.size); i++)
        if (lower(a.data[i]) != lower(b.data[i]))
            return ORDER(lower(a.data[i]), lower(b.data[i]));
    return ORDER(a.size, b.size);
}

bool records_find_folder(const struct archive *zip, const char *record, struct span *folder)
{
    bool is_found = false;
    for (size_t i = 0; i < zip->count; i++) {
        struct span name = zip->members[i].name;
        struct span top = span_head(name, span_before(name, '/').size + 1);
        if (compare_caseless(span_from(name, top.size), span_of(record)) != 0)
            continue;
        if (is_found && compare_caseless(top, *folder) != 0)
            return false;
        *folder = top;
        is_found = true;
    }
    return is_found;
}

static int member_order(const void *a, const void *b)
{
    return compare_caseless((*(const struct archive_member *const *)a)->name,
                            (*(const struct archive_member *const *)b)->name);
}

bool record_index_build(struct record_index *index, struct arena *arena, struct error *error)
{
    const struct archive *zip = index->zip;
    index->sorted = ARENA_NEW(arena, const struct archive_member *, zip->count, error);
    if (!index->sorted)
        return false;
    for (size_t i = 0; i < zip->count; i++)
        index->sorted[i] = &zip->members[i];
    sort_items(index->sorted, zip->count, sizeof(const struct archive_member *), member_order);
    return true;
}

static bool is_repeated(const struct record_index *index, const struct archive_member **found)
{
    const struct archive_member **last = index->sorted + index->zip->count - 1;
    return (*found)->is_repeated || (found > index->sorted && !member_order(found - 1, found)) ||
           (found < last && !member_order(found + 1, found));
}

const struct archive_member *record_find(const struct record_index *index, const char *name,
                                         struct error *error)
{
    const struct archive *zip = index->zip;
    AUTO(buffer_free) struct buffer path = {0};
    buffer_add_span(&path, index->folder);
    buffer_add_text(&path, name);
    if (!buffer_ok(&path, error))
        return NULL;
    const struct archive_member *wanted = &(struct archive_member){.name = buffer_span(&path)};
    const struct archive_member **found = bsearch(
        &wanted, index->sorted, zip->count, sizeof(const struct archive_member *), member_order);
    if (found && !is_repeated(index, found))
        return *found;
    if (found)
        error_set(error, ERROR_DAMAGED,
                  "%s has the record %s twice, which torch.save never writes, and torch.load may "
                  "take either; do not load it",
                  zip->source->path, show(span_of(name)).text);
    else if (zip->fault)
        error_set(error, ERROR_MISSING_SHARD, "%s", zip->fault->message);
    else
        error_set(error, ERROR_MISSING_SHARD, "%s lacks its record %s; " COPY_AGAIN,
                  zip->source->path, show(span_of(name)).text);
    return NULL;
}

struct span record_name(const struct record_index *index, const struct archive_member *member)
{
    bool is_within =
        compare_caseless(span_head(member->name, index->folder.size), index->folder) == 0;
    return is_within ? span_from(member->name, index->folder.size) : SPAN("");
}
