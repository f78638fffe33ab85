/* smtool edit of "model", with a change on each line of the notes, such as "drop head". A copy must
 * open, verify and hold the planned values under the planned names. A failure must leave nothing.
 */
#include "analysis/edit/edit.h"
#include "fuzz.h"
#include "model/whole.h"
#include "operand.h"
#include "values.h"

#include <ftw.h>
#include <unistr.h>

#define MOST_CHANGES 8
#define MOST_OPEN_FOLDERS 8

enum {
    TO_NPZ = FOLDER_FIRST_FREE_FLAG,
    TO_CHECKPOINT = TO_NPZ << 1,
    TO_FOLDER = TO_NPZ << 2, /* the model is then the whole folder */
    BY_NAME = TO_NPZ << 3,
    IN_SHARDS = TO_NPZ << 4,
};

static const char *name_of_copy(uint64_t flags)
{
    if (flags & TO_FOLDER)
        return "copy/";
    if (flags & TO_CHECKPOINT)
        return "copy";
    return flags & TO_NPZ ? "copy.npz" : "copy.safetensors";
}

/* An input chooses neither the file of --set, which could lie anywhere, nor the expression of
 * --sub, which would only fuzz the C library. */
static const char *argument_of(enum change_kind kind, struct span text, struct folder *folder)
{
    struct error error;
    if (kind == CHANGE_SET || kind == CHANGE_SUB)
        text = span_before(text, '=');
    const char *given = arena_copy(&folder->arena, text, &error);
    if (kind == CHANGE_SET)
        return arena_printf(&folder->arena, &error, "%s=%s/other", given, folder->path);
    if (kind == CHANGE_SUB)
        return arena_printf(&folder->arena, &error, "([a-z]+)[./_]([0-9]*)=%s", given);
    return given;
}

static size_t read_changes(struct change *changes, struct folder *folder)
{
    static const char *const words[] = {
        [CHANGE_WEIGHTS] = "weights", [CHANGE_DROP] = "drop", [CHANGE_KEEP] = "keep",
        [CHANGE_RENAME] = "rename",   [CHANGE_SUB] = "sub",   [CHANGE_SET] = "set",
        [CHANGE_CAST] = "cast"};
    size_t count = 0;
    struct span line;
    for (size_t at = 0; count < MOST_CHANGES && span_next_part(folder->notes, '\n', &at, &line);) {
        /* A writer escapes a name that is not UTF-8, and it would not be found again. */
        if (u8_check((const uint8_t *)line.data, line.size))
            continue;
        struct span word = span_before(line, ' ');
        for (enum change_kind kind = 0; kind < COUNT_OF(words); kind++)
            if (span_is(word, words[kind]))
                changes[count++] = (struct change){
                    kind, argument_of(kind, span_from(line, word.size + 1), folder)};
    }
    return count;
}

static bool holds(const struct tensor *copied, const struct tensor *planned,
                  const struct values *values)
{
    AUTO(values_free) struct values found = {.keeps_codes = true};
    return copied && shape_equal(copied->shape, planned->shape) &&
           (!values_read(&found, copied) || values_equal(&found, values));
}

/* An object-based checkpoint keeps its keys, and any other copy takes the name or the path. */
static void require_copied(const struct tensor_edit *entry, const struct tensor_set *copy)
{
    AUTO(values_free) struct values values = {.keeps_codes = true};
    if (!values_read(&values, entry->values))
        return;
    REQUIRE(holds(tensor_find(copy, entry->name), entry->values, &values) ||
            holds(tensor_find(copy, entry->path), entry->values, &values) ||
            holds(tensor_find(copy, entry->original->key), entry->values, &values));
}

static void require_sound_copy(const struct model_edit *edit, struct folder *out, const char *name)
{
    struct error error;
    AUTO(model_release) struct model *copy = operand_open(out, name);
    REQUIRE(copy && model_require_whole(copy, &error));
    const struct tensor_set *set = model_tensors(copy, &error);
    for (size_t i = 0; i < set->count; i++) {
        budget_start_command();
        REQUIRE(tensor_verify(&set->tensors[i], NULL, &error) || error.code == ERROR_INTERRUPTED);
    }
    for (size_t i = 0; i < edit->count; i++)
        if (edit->tensors[i].values && edit->tensors[i].original != edit->structure)
            require_copied(&edit->tensors[i], set);
}

static void require_rest_untouched(const struct model_edit *edit,
                                   const struct edit_request *request)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < request->change_count; i++)
        kinds |= 1U << request->changes[i].kind;
    bool may_drop = kinds & (1U << CHANGE_WEIGHTS | 1U << CHANGE_DROP | 1U << CHANGE_KEEP);
    for (size_t i = 0; i < edit->set->count && !(kinds & 1U << CHANGE_CAST); i++) {
        const struct tensor_edit *entry = &edit->tensors[i];
        if (entry->role == ROLE_WEIGHT && entry->original->element_size && !entry->is_replaced)
            REQUIRE(entry->values == entry->original || (!entry->values && may_drop));
    }
}

static int remove_below(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return place->level ? remove(path) : 0;
}

static void edit_model(const struct model *model, struct folder *folder)
{
    struct error error = {0};
    AUTO(folder_remove) struct folder out = folder_new(); /* which must be empty by then */
    const char *name = name_of_copy(folder->flags);
    struct change changes[MOST_CHANGES];
    struct edit_request request = {.changes = changes,
                                   .change_count = read_changes(changes, folder),
                                   .destination = folder_path(&out, span_of(name)),
                                   .by_name = folder->flags & BY_NAME,
                                   .shard_size = folder->flags & IN_SHARDS ? 256 : 0};
    AUTO(edit_plan_free) struct edit_plan plan = {0};
    budget_start_command();
    if (!edit_plan(&plan, model, &request, &error)) {
        require_explained(&error);
        return;
    }
    require_rest_untouched(&plan.edit, &request);
    if (plan.bytes > MIB) /* a few bytes may declare a terabyte */
        return;
    if (!edit_write(&plan, NULL, &error)) {
        require_explained(&error);
        return;
    }
    require_sound_copy(&plan.edit, &out, name);
    REQUIRE(nftw(out.path, remove_below, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    budget_start_input();
    AUTO(folder_remove) struct folder folder = folder_write(span_of_input(data, size));
    AUTO(model_release)
    struct model *model = operand_open(&folder, folder.flags & TO_FOLDER ? "" : "model");
    if (model)
        edit_model(model, &folder);
    return 0;
}
