/* The datasets, groups and attributes of one or more HDF5 files. */
#pragma once

#include "model/problems.h"
#include "tensor/tensor_list.h"

/* Of a group. Paths have no slash at the start, so the root's is empty. */
struct hdf5_attribute {
    struct span group;
    struct span name;
    struct span text; /* of one string, or of Keras's layer_names with NULs between; else empty */
    uint64_t elements;
};

struct hdf5_outline {
    const struct span *groups; /* sorted */
    size_t group_count;
    const struct hdf5_attribute *attributes; /* by group, and then by name */
    size_t attribute_count;
};

const struct hdf5_attribute *hdf5_attribute(const struct hdf5_outline *outline, struct span group,
                                            const char *name);

/* Empty if there is no such attribute. */
struct span hdf5_text(const struct hdf5_outline *outline, struct span group, const char *name);

/* Set the first two and zero the rest. */
struct hdf5_listing {
    struct tensor_list tensors;
    struct problems *problems;
    struct kept_chunks *kept_chunks;
    struct buffer groups;
    struct buffer attributes;
};

void hdf5_listing_free(struct hdf5_listing *listing);

/* Fails if nothing of the file can be listed. Any other damage goes to the problems. */
bool hdf5_list_file(struct hdf5_listing *listing, const struct source *source, struct error *error);

/* The same from the helper's records, which must last as long as the tensors. */
bool hdf5_list_records(struct hdf5_listing *listing, const struct source *source,
                       struct span records, struct error *error);

/* Fills in the set of tensors, and the outline. */
bool hdf5_listing_finish(struct hdf5_listing *listing, struct hdf5_outline *outline,
                         struct error *error);
