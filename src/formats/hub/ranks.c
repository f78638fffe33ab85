#include "formats/hub/ranks.h"

#include "base/path.h"

#include <fnmatch.h>

#define BY_DEEPSPEED "DeepSpeed's zero_to_fp32.py"

static const struct rank_kind {
    const char *pattern; /* of a file, or of its folder and itself */
    const char *joiner;
} kinds[] = {
    {"consolidated.[0-9][0-9].pth", "transformers' convert_llama_weights_to_hf.py"},
    {"*zero_pp_rank_[0-9]*_optim_states.pt", BY_DEEPSPEED},
    {"zero_pp_rank_[0-9]*_model_states.pt", BY_DEEPSPEED},
    {"mp_rank_[0-9]*_model_states.pt", BY_DEEPSPEED},
    {"layer_[0-9]*-model_states.pt", "DeepSpeed's ds_to_universal.py"},
    {"model_world_size_[0-9]*_rank_[0-9]*.pt", "verl's model_merger"},
    {"mp_rank_[0-9]*/model_optim_rng.pt", "Megatron-LM's tools/checkpoint/convert.py"},
};

struct rank {
    const struct rank_kind *kind; /* NULL if the file is none */
    struct span save;             /* the folder that holds all ranks */
};

static struct rank rank_of(const char *path)
{
    for (const struct rank_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        struct span save = span_parent(span_of(path));
        if (strchr(kind->pattern, '/'))
            save = span_parent(save);
        const char *within = path + save.size + (path[save.size] == '/');
        if (fnmatch(kind->pattern, within, FNM_PATHNAME) == 0)
            return (struct rank){.kind = kind, .save = save};
    }
    return (struct rank){0};
}

const char *join_ranks(const char *path, const char *other)
{
    struct rank first = rank_of(path);
    if (!first.kind || strcmp(path, other) == 0)
        return NULL;
    struct rank second = rank_of(other);
    bool are_of_one_save = first.kind == second.kind && span_equal(first.save, second.save);
    return are_of_one_save ? first.kind->joiner : NULL;
}

/* A model that one process saved is named as the first rank, and is whole. */
static bool is_later_rank(const char *name)
{
    return fnmatch("consolidated.[0-9][1-9].pth", name, 0) == 0;
}

/* The first of a folder's ranks, or NULL. */
static const char *first_rank(const struct listing *folder)
{
    const char *first = NULL;
    for (size_t i = 0; i < folder->count; i++) {
        const char *name = folder->names[i].name.data;
        bool may_be_rank = span_contains(folder->names[i].name, ".pt");
        if (!may_be_rank || !rank_of(name).kind)
            continue;
        if (first)
            return first;
        first = name;
    }
    return first && is_later_rank(first) ? first : NULL;
}

bool has_ranks(const struct listing *folder)
{
    return first_rank(folder);
}

bool note_ranks(const struct listing *folder, struct claim *claim, struct arena *arena,
                struct error *error)
{
    const char *first = first_rank(folder);
    if (!first)
        return true;
    claim->has_ruin = is_later_rank(first);
    claim->location.notice = arena_printf(
        arena, error,
        "%s and the files named like it are ranks of one save, each with a part of what was "
        "trained; %s joins them. ",
        path_join(folder->directory, first, arena, error) ?: first, rank_of(first).kind->joiner);
    return claim->location.notice;
}
