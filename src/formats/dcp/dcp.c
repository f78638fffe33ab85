#include "formats/dcp/dcp.h"

#include "formats/dcp/check.h"
#include "formats/dcp/files.h"
#include "formats/dcp/folders.h"
#include "formats/dcp/piece.h"
#include "formats/dcp/state.h"
#include "formats/dcp/tensors.h"
#include "formats/dcp/unlisted.h"

#include <stdio.h>

static void release_save(void *pointer)
{
    struct save *save = pointer;
    for (size_t i = 0; i < save_entry_count(save); i++) {
        struct save_entry *entry = save_entry_at(save, i);
        for (size_t piece = 0; piece < entry_piece_count(entry); piece++)
            piece_close(&entry_pieces(entry)[piece]);
        buffer_free(&entry->pieces);
    }
    buffer_free(&save->entries);
    buffer_free(&save->files);
    buffer_free(&save->copies);
    problems_free(&save->notes);
}

static bool open_save(struct model *model, struct error *error)
{
    struct save *save = ARENA_NEW(&model->arena, struct save, 1, error);
    if (!save || !arena_defer(&model->arena, release_save, save, error))
        return false;
    model->own = save;
    return save_open_files(save, model, error) && save_list_tensors(save, model, error);
}

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    const struct save *save = model->own;
    char text[128];
    snprintf(text, sizeof text, "%zu in %zu file%s", save->piece_count, save_file_count(save),
             plural(save_file_count(save)));
    visit(context, "Pieces", span_of(text));
    snprintf(text, sizeof text, "%zu, each with its own metadata%s", save->rank_count,
             save->copies.size ? "; of what several saved, the lowest rank's is shown" : "");
    if (save->rank_count)
        visit(context, "Ranks", span_of(text));
    return true;
}

const struct format dcp_format = {
    .name = "pytorch_dcp",
    .title = "PyTorch distributed checkpoint",
    .probe = dcp_probe,
    .open = open_save,
    .names = {.others = WORDS("*" PIECES_SUFFIX)},
    .folders = &dcp_folder_rules,
    .owns_name = dcp_owns_name,
    .is_companion = dcp_is_companion,
    .version = dcp_version,
    .require_listed = dcp_require_listed,
    .label = dcp_label,
    .describe = describe,
    .metadata = dcp_metadata,
    .check = dcp_check,
};
