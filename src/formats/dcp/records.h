/* The three kinds of object that a .metadata has for every piece, in a form that takes little room.
 */
#pragma once

#include "formats/dcp/save.h"
#include "formats/pytorch/pickle.h"
#include "tensor/tensor_list.h"

/* Finds a save's entries and files by name, and adds those that it does not have yet. Set the first
 * two and zero the rest. */
struct save_names {
    struct save *save;
    struct arena *arena;
    void *entries; /* these two are trees for tsearch */
    void *files;
    struct name_budget budget;
};

void save_names_free(struct save_names *names);

/* The path is that of the metadata. */
struct save_entry *save_entry_named(struct save_names *names, struct span name, const char *path,
                                    struct error *error);

/* A ChunkStorageMetadata. */
struct chunk_record {
    const struct interval *box;
    int rank;
};

/* A _StorageInfo. */
struct place_record {
    struct piece_file *file;
    uint64_t offset;
    uint64_t size;
    enum piece_form form;
};

/* Those of one .metadata. Set the first two and zero the rest. */
struct dcp_records {
    struct save_names *names;
    const char *path;
    struct pickles pickles;
    struct arena corners;
    struct buffer chunks;
    struct buffer indexes;
    struct buffer places;
};

void dcp_records_free(struct dcp_records *records);

/* Returns the pickle's value, in which each record stands as its number. */
struct py_value *dcp_records_load(struct dcp_records *records, const struct source *source,
                                  struct error *error);

/* Takes the dict storage_data, which gives each index its place. */
void dcp_records_join(struct dcp_records *records, const struct py_value *storage_data);

/* NULL unless the value stands for one. */
const struct chunk_record *dcp_chunk_of(const struct dcp_records *records,
                                        const struct py_value *value);

/* Once they are joined: where the entry's chunk lies, or NULL. What is no tensor has a zeroed
 * chunk.
 */
const struct place_record *dcp_place_of(const struct dcp_records *records,
                                        const struct save_entry *entry, struct chunk_record chunk);
