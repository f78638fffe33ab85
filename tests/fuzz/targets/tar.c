/* A tar of any dialect. */
#include "archive/tar.h"
#include "archive.h"

#define TAR_CHECKSUM_OFFSET 148
#define TAR_CHECKSUM_SIZE 8

/* Gives each block that looks like a tar's header its checksum, which no mutation would keep. */
static void repair_tar(struct buffer *bytes)
{
    for (size_t at = 0; at + TAR_BLOCK_SIZE <= bytes->size; at += TAR_BLOCK_SIZE) {
        char *block = bytes->data + at;
        unsigned sum = 0;
        if (!starts_as_tar((struct span){block, TAR_BLOCK_SIZE}))
            continue;
        memset(block + TAR_CHECKSUM_OFFSET, ' ', TAR_CHECKSUM_SIZE);
        for (size_t i = 0; i < TAR_BLOCK_SIZE; i++)
            sum += (uint8_t)block[i];
        snprintf(block + TAR_CHECKSUM_OFFSET, TAR_CHECKSUM_SIZE, "%06o", sum & 0777777);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buffer_free) struct buffer repaired = {0};
    buffer_add(&repaired, data, size);
    repair_tar(&repaired);
    fuzz_archive(tar_read, span_of_input(data, size));
    if (!span_equal(buffer_span(&repaired), span_of_input(data, size)))
        fuzz_archive(tar_read, buffer_span(&repaired));
    return 0;
}
