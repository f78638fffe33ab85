#include "formats/pytorch/latin1.h"

#include "base/interrupt.h"

#define CHUNK_SIZE (32 * KIB)

struct latin1 {
    struct source source;
    struct region text;
    size_t chunk_count;
    uint64_t starts[]; /* for each chunk of the text, how many characters start before it */
};

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

/* With one more byte, which may finish its last character. */
static bool read_chunk(struct region text, size_t chunk, uint8_t *bytes, size_t *size,
                       struct error *error)
{
    uint64_t left = text.size - chunk * CHUNK_SIZE;
    *size = MIN(left, CHUNK_SIZE);
    bytes[*size] = 0;
    return keep_going(error) && source_read(text.source, text.offset + chunk * CHUNK_SIZE, bytes,
                                            MIN(left, CHUNK_SIZE + 1), error);
}

static size_t chunk_holding(const struct latin1 *latin1, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = latin1->chunk_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(latin1->starts[middle] <= offset ? &low : &high) = middle;
    }
    return low;
}

/* Without branches, since the bytes of numbers are unpredictable. */
size_t latin1_decode(uint8_t *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        uint8_t wide = (uint8_t)(byte << 6 | (bytes[i + 1] & 0x3F));
        bytes[count] = byte < 0x80 ? byte : wide;
        count += !is_continuation(byte);
    }
    return count;
}

static bool read_latin1(const struct source *source, uint64_t offset, void *out, size_t size,
                        struct error *error)
{
    const struct latin1 *latin1 = (const struct latin1 *)source;
    uint8_t bytes[CHUNK_SIZE + 1];
    for (size_t done = 0, chunk = chunk_holding(latin1, offset); done < size; chunk++) {
        size_t length;
        if (!read_chunk(latin1->text, chunk, bytes, &length, error))
            return false;
        size_t skipped = offset + done - latin1->starts[chunk];
        size_t decoded = latin1_decode(bytes, length);
        size_t step = MIN(size - done, decoded - skipped);
        memcpy((char *)out + done, bytes + skipped, step);
        done += step;
    }
    return true;
}

VECTORISED static size_t count_characters(const uint8_t *bytes, size_t size, bool *is_sound)
{
    uint32_t count = 0;
    uint8_t is_wrong = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_lead = (bytes[i] & 0xFE) == 0xC2;
        count += !is_continuation(bytes[i]);
        is_wrong |=
            (uint8_t)((is_lead != is_continuation(bytes[i + 1])) | ((bytes[i] >= 0xC0) != is_lead));
    }
    *is_sound = !is_wrong;
    return count;
}

const struct source *latin1_open(struct region text, struct arena *arena, struct error *error)
{
    size_t chunk_count = divide_up(text.size, CHUNK_SIZE);
    struct latin1 *latin1 =
        arena_array(arena, 1, sizeof *latin1 + chunk_count * sizeof(uint64_t), error);
    if (!latin1)
        return NULL;
    *latin1 = (struct latin1){.source = {.path = text.source->path,
                                         .read = read_latin1,
                                         .checksum = text.source->checksum},
                              .text = text,
                              .chunk_count = chunk_count};
    for (size_t chunk = 0; chunk < chunk_count; chunk++) {
        uint8_t bytes[CHUNK_SIZE + 1];
        size_t size;
        bool is_sound;
        if (!read_chunk(text, chunk, bytes, &size, error))
            return NULL;
        latin1->starts[chunk] = latin1->source.size;
        latin1->source.size += count_characters(bytes, size, &is_sound);
        if (!is_sound) {
            error_set(error, ERROR_DAMAGED,
                      "%s is damaged: the data of an array is malformed; " COPY_AGAIN,
                      text.source->path);
            return NULL;
        }
    }
    return &latin1->source;
}
