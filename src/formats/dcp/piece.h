/* Reads one piece of a save. Any thread may call these.
 *
 * A save may have millions, so a tensor's piece is opened by the first read, and closed again once
 * as many elements have been served as it has and its checksum has been found right. */
#pragma once

#include "formats/dcp/save.h"
#include "formats/pytorch/layouts.h"

/* Fails if its file is missing or too short, or if it is in a form that smfs cannot read. */
bool piece_is_there(const struct save_piece *piece, struct error *error);

/* Reads the zip and the pickle of a piece that is not in safetensors form. Its values are added to
 * the file's pickles, and its sources go into the arena. */
bool piece_unpickle(const struct save_piece *piece, struct torch_file *file, struct arena *arena,
                    struct error *error);

/* For AUTO. */
static inline void piece_pickles_free(struct torch_file *file)
{
    pickles_free(&file->pickles);
}

extern const struct partition_kind piece_partitions;

/* Reads a tensor's piece through, unless that has been done. */
bool piece_verify(struct save_piece *piece, struct error *error);

/* Of a tensor's elements, or of the stored bytes of any other value. */
bool piece_crc32c(struct save_piece *piece, uint32_t *crc, struct error *error);

/* Before the piece is freed. */
void piece_close(struct save_piece *piece);
