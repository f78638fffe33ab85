#include "formats/dcp/check.h"

#include "archive/archive.h"
#include "base/escape.h"
#include "base/interrupt.h"
#include "formats/dcp/piece.h"
#include "formats/dcp/unlisted.h"
#include "formats/pytorch/imports.h"

#include <inttypes.h>

struct checker {
    const struct model *model;
    struct problems *problems;
    struct pickles unusual; /* only its imports, and their text */
};

static void checker_free(struct checker *checker)
{
    pickles_free(&checker->unusual);
}

static const char *path_of(const struct checker *checker, const struct save_piece *piece)
{
    return piece->file->source ? piece->file->source->path : checker->model->location.path;
}

static bool gather_imports(struct pickles *unusual, const struct pickles *pickles,
                           struct error *error)
{
    for (size_t i = 0; i < BUFFER_COUNT(&pickles->imports, struct span); i++) {
        struct span name = BUFFER_ITEMS(&pickles->imports, struct span)[i];
        if (import_is_usual(name))
            continue;
        if (!arena_keep(&unusual->arena, &name, error))
            return false;
        BUFFER_PUSH(&unusual->imports, name);
    }
    return buffer_ok(&unusual->imports, error);
}

/* A tensor's elements have been verified as it was read. */
static bool verify_records(const struct archive *zip, bool is_tensor, struct arena *arena,
                           struct error *error)
{
    for (size_t i = 0; i < zip->count; i++) {
        const struct archive_member *member = &zip->members[i];
        if (is_tensor && span_ends_with(span_parent(member->name), "/data"))
            continue;
        const struct source *record = archive_open(zip, member, arena, error);
        if (!record || !source_verify(record, error))
            return false;
    }
    return true;
}

static bool warn_of_hidden_tensors(struct checker *checker, const struct save_piece *piece,
                                   struct torch_file *file, struct error *error)
{
    const char *path = path_of(checker, piece);
    struct array_counts counts;
    if (!count_unlisted(file, path, &counts, error))
        return false;
    if (counts.all)
        problems_report(checker->problems, SEVERITY_WARNING, PROBLEM_UNLISTED_TENSORS, path,
                        "%s: value %s holds %zu array%s that the metadata does not list, so smfs "
                        "does not show, compare or copy %s; save weights in dicts or lists",
                        path, show(piece->entry->key).text, counts.all, plural(counts.all),
                        counts.all == 1 ? "it" : "them");
    return true;
}

static bool inspect(struct checker *checker, const struct save_piece *piece, struct error *error)
{
    AUTO(arena_free) struct arena sources = {0};
    AUTO(piece_pickles_free) struct torch_file file = {0};
    bool is_tensor = piece->entry->is_tensor;
    bool is_read = piece_unpickle(piece, &file, &sources, error);
    if (!gather_imports(&checker->unusual, &file.pickles, error) || !is_read)
        return false;
    if (!verify_records(file.zip, is_tensor, &sources, error))
        return false;
    return is_tensor || warn_of_hidden_tensors(checker, piece, &file, error);
}

static bool report_failure(struct checker *checker, const struct save_piece *piece,
                           struct error *error)
{
    const struct save_entry *entry = piece->entry;
    error_prefix(error, "%s %s is damaged: ", entry->is_tensor ? "tensor" : "value",
                 show(entry->key).text);
    return problems_absorb(checker->problems, path_of(checker, piece), error);
}

/* What is wrong with a piece's file, or with reading its elements, has been told. */
static bool check_piece(struct checker *checker, const struct save_piece *piece,
                        struct error *error)
{
    if (!keep_going(error))
        return false;
    if (piece->form == PIECE_SAFETENSORS)
        return true;
    bool is_told = piece->is_damaged;
    if (!piece_is_there(piece, error))
        is_told = piece->entry->is_tensor || error->code != ERROR_UNSUPPORTED;
    if (inspect(checker, piece, error) || (is_told && error_is_permanent(error)))
        return true;
    return report_failure(checker, piece, error);
}

static bool check_entry(struct checker *checker, const struct save_entry *entry,
                        struct error *error)
{
    const char *path = checker->model->location.path;
    if (entry->flaw && !entry->is_tensor)
        problems_report(checker->problems, SEVERITY_ERROR, problem_of_error(entry->flaw->code),
                        path, "%s: value %s %s", path, show(entry->key).text, entry->flaw->message);
    for (size_t i = 0; i < entry_piece_count(entry); i++)
        if (!check_piece(checker, &entry_pieces(entry)[i], error))
            return false;
    return true;
}

/* Sets `*differs` only if both can be read. */
static bool compare_copy(struct checker *checker, struct piece_copy pair, bool *differs,
                         struct error *error)
{
    uint32_t of_copy;
    uint32_t of_original;
    bool has_copy = piece_crc32c(&pair.copy, &of_copy, error);
    piece_close(&pair.copy);
    if (!has_copy)
        return !piece_is_there(&pair.copy, &(struct error){0}) ||
               report_failure(checker, &pair.copy, error);
    if (!check_piece(checker, &pair.copy, error))
        return false;
    bool has_original = piece_crc32c(&pair.original, &of_original, error);
    piece_close(&pair.original);
    *differs = has_original && of_copy != of_original;
    return has_original || error_is_permanent(error);
}

static bool check_copies(struct checker *checker, const struct save *save, struct error *error)
{
    const struct save_entry *told = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&save->copies, struct piece_copy); i++) {
        const struct piece_copy *pair = &BUFFER_ITEMS(&save->copies, struct piece_copy)[i];
        bool differs = false;
        if (!compare_copy(checker, *pair, &differs, error))
            return false;
        if (!differs || pair->copy.entry == told)
            continue;
        told = pair->copy.entry;
        const char *path = path_of(checker, &pair->copy);
        problems_report(checker->problems, SEVERITY_WARNING, PROBLEM_DIFFERENT_RANKS, path,
                        "%s has other values for %s than %s, and smfs shows only the latter; save "
                        "what differs between ranks under a name for each",
                        path, show(told->key).text, path_of(checker, &pair->original));
    }
    return true;
}

static void warn_of_trailing_bytes(const struct piece_file *file, struct problems *problems)
{
    const struct source *source = file->source;
    if (source && source->size > file->needed && !file->last_in_safetensors)
        problems_report(problems, SEVERITY_WARNING, PROBLEM_TRAILING_BYTES, source->path,
                        "%s has %" PRIu64 " bytes after its last piece, so it may be from another "
                        "save; copy all the files from the same one",
                        source->path, source->size - file->needed);
}

bool dcp_check(const struct model *model, struct problems *problems, struct error *error)
{
    AUTO(checker_free) struct checker checker = {.model = model, .problems = problems};
    const struct save *save = model->own;
    problems_add_all(problems, &save->notes);
    for (size_t i = 0; i < save_file_count(save); i++)
        warn_of_trailing_bytes(save_file_at(save, i), problems);
    for (size_t i = 0; i < save_entry_count(save); i++)
        if (!check_entry(&checker, save_entry_at(save, i), error))
            return false;
    return check_copies(&checker, save, error) &&
           imports_report(&checker.unusual, PICKLER_ANY, model->location.path, problems, error);
}
