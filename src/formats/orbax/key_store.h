/* The values of an item by their keys, such as "NAME/.zarray" and "NAME/0.1": what an OCDBT
 * database holds, or else the files below the item's folder. It serves only to open the model. */
#pragma once

#include "model/model.h"

/* Opened when it is first needed. */
struct data_file {
    struct span name; /* below the item's folder */
    const struct source *source;
    const struct fault *fault;
    bool is_node; /* it stands for the values within a node, whose checksum covers them */
};

#define WHOLE_FILE UINT64_MAX

struct stored_value {
    struct span key;
    struct data_file *file;
    uint64_t offset;
    uint64_t size; /* or WHOLE_FILE */
};

/* Set the first three and zero the rest. */
struct key_store {
    struct model *model;
    const char *folder;
    const char *index; /* a file in the folder, which messages name as what lists the others */
    bool is_database;
    const struct fault *loss;     /* why keys may be missing; or NULL */
    struct buffer values;         /* by key, once it is filled */
    enum error_code last_general; /* of the last fault of a file that was listed as a problem */
    void *files;                  /* a search tree */
    struct arena arena;
};

void key_store_free(struct key_store *store);

/* The one file of that name, which is copied. */
struct data_file *key_store_file(struct key_store *store, struct span name, struct error *error);

/* The key has to live as long as the store. */
bool key_store_add(struct key_store *store, struct stored_value value, struct error *error);

/* Fills the store from the folders within its own. */
bool key_store_list_files(struct key_store *store, struct error *error);

/* Lists the error as the reason why keys are missing. False if it is no fact about the files. */
bool key_store_note_loss(struct key_store *store, struct error *error);

struct value_range {
    const struct stored_value *first;
    size_t count;
};

struct value_range key_store_range(const struct key_store *store, struct span prefix);

/* Where a value lies, for as long as the model is open. Fails if its file is missing or cut. */
bool key_store_locate(struct key_store *store, const struct stored_value *value,
                      struct region *region, struct error *error);

/* A file in the folder, which is opened only once. */
const struct source *key_store_open(struct key_store *store, struct span name, struct error *error);

/* Says why there is no such key, and returns false. */
bool key_store_fail_missing(struct key_store *store, struct span key, struct error *error);
