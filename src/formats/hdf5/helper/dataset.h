/* Describes a dataset: its type and shape, and where its bytes lie. */
#pragma once

#include "formats/hdf5/helper/parent.h"

#include <hdf5.h>

/* `user_block` is how many bytes the file has before its superblock. */
void send_dataset(hid_t id, struct span path, uint64_t user_block);

/* For a name whose dataset lies in another file. */
void send_external_link(struct span path);

/* For a dataset that this libhdf5 cannot open, since a later one wrote it. */
void send_too_new(struct span path, const char *cause);
