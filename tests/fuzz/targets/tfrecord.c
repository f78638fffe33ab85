/* A TFRecord file, as it is and with its checksums repaired. */
#include "formats/tensorflow/serving/tfrecord.h"

#include "base/crc32c.h"
#include "fuzz.h"

#define LENGTH_SIZE 8
#define CHECKSUM_SIZE 4
#define HEADER_SIZE (LENGTH_SIZE + CHECKSUM_SIZE)
#define FRAME_SIZE (HEADER_SIZE + CHECKSUM_SIZE)

static size_t count_records(struct span bytes)
{
    struct windowed_source file = windowed_source(bytes);
    struct error error = {0};
    AUTO(reader_free) struct reader reader = reader_on(&file.source, &error);
    struct wire rest = wire_on(&reader, whole_of(&file.source));
    size_t count = 0;
    uint64_t covered = 0;
    for (struct wire record; tfrecord_next(&rest, &record); count++) {
        covered += wire_size(record) + FRAME_SIZE;
        REQUIRE(record.end + CHECKSUM_SIZE == covered && covered <= bytes.size);
    }
    REQUIRE(reader.failed == (bytes.size - covered >= HEADER_SIZE));
    if (reader.failed)
        require_explained(&error);
    return count;
}

static void put_checksum(char *bytes, size_t size)
{
    uint32_t masked = crc32c_mask(crc32c(0, bytes, size));
    memcpy(bytes + size, &masked, sizeof masked);
}

/* Returns how many records fit in the file. */
static size_t repair(struct buffer *bytes)
{
    size_t count = 0;
    for (size_t at = 0; bytes->size - at >= FRAME_SIZE; count++) {
        uint64_t size;
        memcpy(&size, bytes->data + at, LENGTH_SIZE);
        put_checksum(bytes->data + at, LENGTH_SIZE);
        if (size > bytes->size - at - FRAME_SIZE)
            break;
        put_checksum(bytes->data + at + HEADER_SIZE, size);
        at += size + FRAME_SIZE;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buffer_free) struct buffer repaired = {0};
    buffer_add(&repaired, data, size);
    size_t count = repair(&repaired);
    REQUIRE(count_records(buffer_span(&repaired)) == count);
    REQUIRE(count_records(span_of_input(data, size)) <= count);
    return 0;
}
