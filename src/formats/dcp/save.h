/* What a save's metadata says of it. All of this lives in the model's arena. */
#pragma once

#include "model/model.h"
#include "tensor/partitions.h"
#include "tensor/tiles.h"

/* A .distcp file, which holds pieces end to end. */
struct piece_file {
    struct span name;
    const struct source *source; /* NULL if it has a fault */
    const struct fault *fault;
    uint64_t needed;  /* the end of its last piece */
    uint64_t claimed; /* the sizes of all its pieces together */

    /* If its tensors are in safetensors form, they share one header and reach to its end. */
    const struct save_entry *last_in_safetensors;
    uint64_t safetensors_start;
    const struct tensor_set *set; /* the model's */
};

enum piece_form {
    PIECE_ZIP,  /* as torch.save writes it */
    PIECE_ZSTD, /* such a zip, compressed */
    PIECE_SAFETENSORS,
    PIECE_UNKNOWN, /* behind a transform of the user's own */
};

/* A box of a tensor, or all of any other value. */
struct save_piece {
    const struct interval *box;
    struct save_entry *entry;
    struct piece_file *file;
    uint64_t offset;
    uint64_t size;
    struct piece_reader *reader; /* while it is being read; see piece.h */
    enum piece_form form;
    atomic_bool is_verified;
    atomic_bool lacks_checksum;
    atomic_bool is_damaged;
};

/* One key or index on the way from the top of the state to a value. */
struct path_step {
    struct span name;
    int64_t index; /* in a list; or -1 if it has a name */
};

static inline int path_step_order(struct path_step a, struct path_step b)
{
    return a.index != b.index ? ORDER(a.index, b.index) : span_compare(a.name, b.name);
}

/* A leaf of the state. */
struct save_entry {
    struct span name; /* its path joined by dots, which is how the metadata refers to it */
    struct span key;
    const struct path_step *path; /* NULL if the metadata only mentions it */
    size_t depth;
    bool is_tensor;
    uint32_t dtype;
    struct shape shape;
    const struct fault *flaw; /* in its description, with a message to follow its key; or NULL */
    struct buffer pieces;     /* of struct save_piece, without the empty ones */
    struct tiling tiling;     /* has no owner unless the tensor is read in tiles */
};

/* A piece that an earlier rank has saved too, in a save with metadata for each rank. */
struct piece_copy {
    struct save_piece copy;
    struct save_piece original;
};

/* A model's `own`. */
struct save {
    struct buffer entries; /* of pointers, in the order of their paths */
    struct buffer files;   /* of pointers */
    struct buffer copies;  /* of struct piece_copy */
    size_t piece_count;
    size_t rank_count;     /* 0 unless each rank has metadata of its own */
    struct problems notes; /* for smtool check */
};

static inline size_t save_entry_count(const struct save *save)
{
    return BUFFER_COUNT(&save->entries, struct save_entry *);
}

static inline struct save_entry *save_entry_at(const struct save *save, size_t number)
{
    return BUFFER_ITEMS(&save->entries, struct save_entry *)[number];
}

static inline size_t save_file_count(const struct save *save)
{
    return BUFFER_COUNT(&save->files, struct piece_file *);
}

static inline struct piece_file *save_file_at(const struct save *save, size_t number)
{
    return BUFFER_ITEMS(&save->files, struct piece_file *)[number];
}

static inline size_t entry_piece_count(const struct save_entry *entry)
{
    return BUFFER_COUNT(&entry->pieces, struct save_piece);
}

static inline struct save_piece *entry_pieces(const struct save_entry *entry)
{
    return BUFFER_ITEMS(&entry->pieces, struct save_piece);
}
