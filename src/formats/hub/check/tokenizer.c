#include "formats/hub/check/tokenizer.h"

#include "base/escape.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/hub/check/shapes.h"
#include "formats/state_dict/json_cursor.h"
#include "io/lfs.h"
#include "model/python_json.h"

/* One file's reading. */
struct tally {
    struct json_cursor cursor;
    uint64_t ids; /* one more than the highest so far */
};

static void tally_free(struct tally *tally)
{
    json_cursor_free(&tally->cursor);
}

static void note_id(struct tally *tally, struct span digits)
{
    uint64_t id;
    if (span_to_decimal(digits, &id))
        tally->ids = MAX(tally->ids, id + 1);
}

static struct span skip_value(struct tally *tally)
{
    struct span text = SPAN("");
    json_cursor_skip(&tally->cursor, &text, &(uint64_t){0});
    return text;
}

/* An object with the id of each token; or an array, in which their positions are the ids. */
static void read_vocabulary(struct tally *tally)
{
    struct json_cursor *cursor = &tally->cursor;
    if (!json_cursor_sees_object(cursor)) {
        uint64_t count;
        if (json_cursor_skip(cursor, &(struct span){0}, &count))
            tally->ids = MAX(tally->ids, count);
        return;
    }
    json_cursor_enter(cursor);
    for (struct span token; json_cursor_next(cursor, &token);)
        note_id(tally, skip_value(tally));
}

/* An object whose keys are ids. */
static void read_decoder(struct tally *tally)
{
    json_cursor_enter(&tally->cursor);
    for (struct span id; json_cursor_next(&tally->cursor, &id); skip_value(tally))
        note_id(tally, id);
}

static void read_added_tokens(struct tally *tally)
{
    struct json_cursor *cursor = &tally->cursor;
    AUTO(arena_free) struct arena scratch = {0};
    struct span text = skip_value(tally);
    const json_t *tokens = cursor->failed ? NULL
                                          : python_json_parse(text, cursor->region.source->path,
                                                              &scratch, cursor->error);
    cursor->failed = !tokens;
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        json_int_t id = json_integer_value(json_object_get(json_array_get(tokens, i), "id"));
        tally->ids = MAX(tally->ids, (uint64_t)MAX(id, 0) + 1);
    }
}

/* Serves tokenizer.json, the model within it, and tokenizer_config.json. */
static void read_members(struct tally *tally, bool is_outermost)
{
    struct json_cursor *cursor = &tally->cursor;
    json_cursor_enter(cursor);
    for (struct span key; json_cursor_next(cursor, &key);) {
        bool is_object = json_cursor_sees_object(cursor);
        if (span_is(key, "model") && is_object && is_outermost)
            read_members(tally, false);
        else if (span_is(key, "vocab"))
            read_vocabulary(tally);
        else if (span_is(key, "added_tokens"))
            read_added_tokens(tally);
        else if (span_is(key, "added_tokens_decoder") && is_object)
            read_decoder(tally);
        else
            skip_value(tally);
    }
}

static uint64_t count_lines(struct span text)
{
    uint64_t count = 0;
    struct span line;
    for (size_t at = 0; at < text.size && span_next_part(text, '\n', &at, &line);)
        count++;
    return count;
}

static bool count_ids(const struct source *source, uint64_t *ids, struct error *error)
{
    if (source->size > LIMIT_TOKENIZER_BYTES)
        return fail_over_limit(error, source->path, LIMIT_TOKENIZER_BYTES, "bytes");
    if (!refuse_lfs_pointer(source, error))
        return false;
    AUTO(tally_free) struct tally tally = {.cursor = json_cursor_on(whole_of(source), error)};
    struct span text = buffer_span(&tally.cursor.text);
    struct span name = span_of(path_name(source->path));
    if (tally.cursor.failed || !refuse_utf16(text, source->path, error))
        return false;
    if (span_ends_with(name, ".txt")) {
        *ids = count_lines(text);
        return true;
    }
    if (span_starts_with(name, "tokenizer"))
        read_members(&tally, true);
    else
        read_vocabulary(&tally);
    *ids = tally.ids;
    return json_cursor_finish(&tally.cursor);
}

/* The one with the most rows, since an encoder and a decoder may each have their own. */
static const struct tensor_path *largest_table(struct stored_weights weights)
{
    const struct tensor_path *largest = NULL;
    for (const struct tensor_path *entry = weights.items; entry < weights.items + weights.count;
         entry++) {
        if (span_contains_any(entry->path,
                              WORDS("additional_embedding", "embed_vision.embedding.")))
            return NULL; /* some ids go to another table */
        if (ends_in_any(entry->path, token_tables) &&
            logical_extent(entry->tensor, 0) > (largest ? logical_extent(largest->tensor, 0) : 0))
            largest = entry;
    }
    return largest;
}

/* In a pipeline, tokenizer_2 is that of text_encoder_2. */
static const char *tokenizer_folder(const struct model *model, struct arena *arena,
                                    struct error *error)
{
    const char *own = path_directory(model->config->path, arena, error);
    if (!own || !model->options.is_inner ||
        !span_starts_with(span_of(path_name(own)), "text_encoder"))
        return own;
    return arena_printf(arena, error, "%.*stokenizer%s", (int)(path_name(own) - own), own,
                        path_name(own) + strlen("text_encoder"));
}

bool check_tokenizer(const struct model *model, struct stored_weights weights,
                     struct problems *problems, struct error *error)
{
    static const char *const names[] = {"tokenizer.json", "tokenizer_config.json",
                                        "added_tokens.json", "vocab.json", "vocab.txt"};
    AUTO(arena_free) struct arena scratch = {0};
    struct store *store = model->location.store;
    const char *folder = tokenizer_folder(model, &scratch, error);
    const char *highest = NULL;
    uint64_t most_ids = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = folder ? path_join(folder, names[i], &scratch, error) : NULL;
        if (!path)
            return false;
        if (!store_has(store, path))
            continue;
        uint64_t ids = 0;
        const struct source *source = store_open(store, path, &scratch, error);
        if (!source || !count_ids(source, &ids, error)) {
            if (!error_is_permanent(error))
                return false;
            problems_report(problems, SEVERITY_WARNING, problem_of_error(error->code), path, "%s",
                            error->message);
        } else if (ids > most_ids) {
            most_ids = ids;
            highest = path;
        }
    }
    const struct tensor_path *table = largest_table(weights);
    if (table && most_ids > (uint64_t)logical_extent(table->tensor, 0))
        problems_report(problems, SEVERITY_WARNING, PROBLEM_TOKENIZER_MISMATCH, highest,
                        "%s has ids up to %" PRIu64 ", but %s has %" PRId64 " rows, so the last "
                        "tokens would fail; call resize_token_embeddings, or take the tokenizer "
                        "from the same save",
                        highest, most_ids - 1, show(table->path).text,
                        logical_extent(table->tensor, 0));
    return true;
}
