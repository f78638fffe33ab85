#include "archive/zip_checksum.h"

#include "base/thread.h"
#include "io/running_crc.h"

#include <stdatomic.h>

#define SMALL_SOURCE (128 * KIB) /* is verified by its first read */

enum verdict {
    VERDICT_OPEN,
    VERDICT_SOUND,
    VERDICT_DAMAGED
};

struct zip_checksum {
    struct checksum checksum;
    uint32_t expected;
    _Atomic enum verdict verdict;
    pthread_mutex_t finishing;   /* lets one thread read what is left, while others wait */
    struct running_crc *running; /* NULL for a small source */
};

static bool is_sound_so_far(const struct zip_checksum *check, struct error *error)
{
    return check->verdict != VERDICT_DAMAGED ||
           fail(error, ERROR_CHECKSUM,
                "%s does not match its checksum (CRC-32); " COPY_AGAIN OR_NOVERIFY,
                check->checksum.source->path);
}

static bool finish(struct zip_checksum *check, struct running_crc *running, struct error *error)
{
    HOLD(&check->finishing);
    if (check->verdict != VERDICT_OPEN)
        return is_sound_so_far(check, error);
    uint32_t crc;
    if (!running_crc_finish(running, check->checksum.source, &crc, error))
        return false;
    check->verdict = crc == check->expected ? VERDICT_SOUND : VERDICT_DAMAGED;
    return is_sound_so_far(check, error);
}

static bool verify_small(struct zip_checksum *check, uint64_t offset, const char *bytes,
                         size_t size, struct error *error)
{
    struct running_crc running;
    running_crc_start(&running, &crc32_kind, check->checksum.source->size);
    running_crc_add(&running, offset, bytes, size);
    return finish(check, &running, error);
}

static bool verify(struct checksum *checksum, struct error *error)
{
    struct zip_checksum *check = (struct zip_checksum *)checksum;
    if (check->verdict != VERDICT_OPEN)
        return is_sound_so_far(check, error);
    if (!check->running)
        return verify_small(check, 0, "", 0, error);
    return finish(check, check->running, error);
}

static bool note_read(struct checksum *checksum, uint64_t offset, const char *bytes, size_t size,
                      struct error *error)
{
    struct zip_checksum *check = (struct zip_checksum *)checksum;
    if (check->verdict != VERDICT_OPEN)
        return is_sound_so_far(check, error);
    if (!check->running)
        return verify_small(check, offset, bytes, size, error);
    struct crc_progress progress = running_crc_add(check->running, offset, bytes, size);
    /* A reader of an array never asks for the header before it. */
    if (progress.surely_unread > LARGEST_HEADER)
        return is_sound_so_far(check, error);
    return finish(check, check->running, error);
}

bool zip_checksum_attach(struct source *source, uint32_t expected, struct arena *arena,
                         struct error *error)
{
    struct zip_checksum *check = ARENA_NEW(arena, struct zip_checksum, 1, error);
    if (!check)
        return false;
    *check = (struct zip_checksum){
        .checksum = {.verify = verify, .note_read = note_read, .source = source},
        .expected = expected,
        .finishing = PTHREAD_MUTEX_INITIALIZER,
    };
    source->checksum = &check->checksum;
    if (source->size <= SMALL_SOURCE)
        return true;
    check->running = ARENA_NEW(arena, struct running_crc, 1, error);
    if (!check->running)
        return false;
    running_crc_start(check->running, &crc32_kind, source->size);
    return true;
}
