#include "formats/tensorflow/serving/tfrecord.h"

#include "base/crc32c.h"

#define HEADER_SIZE 12

bool tfrecord_next(struct wire *file, struct wire *record)
{
    struct reader *reader = file->reader;
    uint64_t start = file->at;
    uint64_t size;
    uint64_t stored;
    if (wire_size(*file) < HEADER_SIZE || !wire_number(file, WIRE_FIXED64, &size) ||
        !wire_number(file, WIRE_FIXED32, &stored))
        return false;
    if (stored != crc32c_mask(crc32c(0, &size, sizeof size)))
        return reader_damaged(reader, start, "a record's length fails its checksum");

    uint32_t crc = 0;
    if (!wire_take(file, size, record) || !wire_number(file, WIRE_FIXED32, &stored) ||
        !reader_require(reader,
                        source_crc32c(reader->source, record->at, size, &crc, reader->error)))
        return false;
    return stored == crc32c_mask(crc) ||
           reader_damaged(reader, start, "a record fails its checksum");
}
