#include "catalog/lost_folders.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "formats/folder_rules.h"

#include <ctype.h>

#define DIGITS "0123456789"

/* The length of the folder that is or holds the model, and whose path differs from `folder` in
 * numbers alone; or 0 if there is none. */
static size_t length_of_twin(const char *folder, const char *model)
{
    const char *at = model;
    while (*folder) {
        size_t digits = strspn(folder, DIGITS);
        size_t others = strspn(at, DIGITS);
        if (digits && others) {
            folder += digits;
            at += others;
        } else if (*folder++ != *at++) {
            return 0;
        }
    }
    return *at == '/' || !*at ? (size_t)(at - model) : 0;
}

/* Experiments and trials are numbered too, and one of those may well have saved nothing. The
 * word before the first number that differs tells which it is. */
static bool differs_in_step(const char *folder, const char *model)
{
    size_t same = 0;
    while (folder[same] && folder[same] == model[same])
        same++;
    while (same && folder[same - 1] != '/' && !isalpha((unsigned char)folder[same - 1]))
        same--;
    size_t start = same;
    while (start && isalpha((unsigned char)folder[start - 1]))
        start--;
    struct span word = {.data = folder + start, .size = same - start};
    return span_contains_any(word, WORDS("step", "checkpoint", "ckpt", "epoch", "iter"));
}

bool is_empty_step(const struct discovery *discovery, const char *folder, struct error *error)
{
    const struct discovered *found = BUFFER_ITEMS(&discovery->found, struct discovered);
    const char *sound = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->found, struct discovered); i++) {
        const struct location *model = &found[i].location;
        if (path_is_within(model->path, folder))
            return false;
        size_t length = sound ? 0 : length_of_twin(folder, model->path);
        bool is_twin_a_model = model->directory && length == strlen(model->directory);
        if (length && (is_twin_a_model || differs_in_step(folder, model->path)))
            sound = model->path;
    }
    if (sound)
        error_set(error, ERROR_DAMAGED,
                  "%s holds no file, though it is named like the step of %s; wait if it is being "
                  "saved, or else " COPY_AGAIN " or remove it",
                  folder, sound);
    return sound;
}

/* The error says what has become of it. */
static bool add(struct buffer *lost, struct discovery *discovery, const char *path,
                struct error *error)
{
    struct lost_folder folder = {.path = path, .fault = arena_fault(&discovery->arena, error)};
    BUFFER_PUSH(lost, folder);
    return folder.fault && buffer_ok(lost, error);
}

static bool add_if_ruined(struct buffer *lost, struct discovery *discovery, const char *folder,
                          struct error *error)
{
    struct claim claim;
    if (!formats_claim(discovery->store, folder, false, &claim, &discovery->arena, error))
        return error->code == ERROR_DAMAGED ? add(lost, discovery, folder, error)
                                            : error_is_permanent(error);
    if (claim_is_made(&claim) || !(claim.has_ruin || claim.lacks_weights))
        return true;
    struct span notice = span_of(claim.location.notice);
    span_strip_suffix(&notice, ". ");
    error_set(error, ERROR_DAMAGED, "%.*s", (int)notice.size, notice.data);
    return add(lost, discovery, folder, error);
}

bool list_lost_folders(struct buffer *lost, struct discovery *discovery, const char *top,
                       struct error *error)
{
    const char **claimants = BUFFER_ITEMS(&discovery->claimants, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->claimants, const char *); i++)
        if (!add_if_ruined(lost, discovery, claimants[i], error))
            return false;
    const char **empty = BUFFER_ITEMS(&discovery->empty_folders, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&discovery->empty_folders, const char *); i++) {
        if (!keep_going(error))
            return false;
        if (is_empty_step(discovery, empty[i], error) && !add(lost, discovery, empty[i], error))
            return false;
    }
    return add_if_ruined(lost, discovery, top, error);
}
