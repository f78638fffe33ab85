/* The ways in which PyTorch has laid a pickle and its storages out in a file. */
#pragma once

#include "formats/pytorch/storages.h"
#include "model/model.h"

/* Set the first two and zero the rest. Sources and faults go into the model's arena. */
struct torch_file {
    struct model *model;
    const struct source *source;
    struct pickles pickles;
    struct saved_value value;
    struct saved_value constants; /* of TorchScript's code; no root if it is something else */
    struct buffer extras;         /* of TorchScript's modules; see script_code.h */
    uint64_t unread_bytes;        /* after the last storage */
    const struct archive *zip;    /* if it is one */
};

struct torch_layout {
    const char *title;
    /* Fails only if the file cannot be read. */
    bool (*probe)(const struct probe *probe, struct bid *bid, struct error *error);
    /* Damage to a storage is that storage's fault. */
    bool (*read)(struct torch_file *file, struct error *error);
};

extern const struct torch_layout zip_layout;      /* since 1.6 */
extern const struct torch_layout unzipped_layout; /* the same, once a browser has unpacked it */
extern const struct torch_layout stream_layout;   /* up to 1.5 */
extern const struct torch_layout tar_layout;      /* in the first versions */

/* Reads the `zip` and the `value` of a file that has no model, since it lies within another
 * format's. Sources and faults go into the arena. */
bool zip_read_value(struct torch_file *file, enum verification verification, struct arena *arena,
                    struct error *error);
