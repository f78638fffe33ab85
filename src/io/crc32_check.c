#include "io/crc32_check.h"

#include "base/interrupt.h"
#include "base/thread.h"

#include <isa-l/crc.h>
#include <stdatomic.h>
#include <zlib.h>

#define MOST_RUNS 64
#define CHUNK_SIZE (120 * KIB)

#define SMALL_SOURCE (128 * KIB) /* is verified by its first read */

enum verdict {
    VERDICT_OPEN,
    VERDICT_SOUND,
    VERDICT_DAMAGED
};

struct run {
    uint64_t start;
    uint64_t end;
    uint32_t crc;
};

struct crc32_check {
    struct checksum checksum;
    uint32_t expected;
    _Atomic enum verdict verdict;

    pthread_mutex_t lock;
    uint64_t served;  /* no fewer than the distinct bytes that were read */
    struct run *runs; /* of those bytes, ascending; a small source needs none */
    size_t run_count;
};

static uint32_t crc_of(uint32_t crc, const char *bytes, size_t size)
{
    return crc32_gzip_refl(crc, (const unsigned char *)bytes, size);
}

static void extend(struct run *run, struct run next)
{
    run->crc = (uint32_t)crc32_combine(run->crc, next.crc, (z_off_t)(next.end - next.start));
    run->end = next.end;
}

/* A read that overlaps another, or is one too many, is left out. Its bytes are read again later. */
static void add_run(struct crc32_check *check, struct run run)
{
    struct run *runs = check->runs;
    size_t at = 0;
    while (at < check->run_count && runs[at].end <= run.start)
        at++;
    size_t past = at;
    if (past < check->run_count && runs[past].start < run.end)
        return;
    if (past < check->run_count && runs[past].start == run.end)
        extend(&run, runs[past++]);
    if (at > 0 && runs[at - 1].end == run.start) {
        extend(&runs[--at], run);
        run = runs[at];
    }
    if (at == past && check->run_count == MOST_RUNS)
        return;
    memmove(runs + at + 1, runs + past, (check->run_count - past) * sizeof *runs);
    check->run_count = check->run_count + 1 - (past - at);
    runs[at] = run;
}

static bool read_on(const struct source *source, struct run *run, uint64_t end, struct error *error)
{
    AUTO(free_pointer) char *chunk = malloc(MIN(end - run->end, CHUNK_SIZE) + 1);
    if (!chunk)
        return fail_memory(error);
    for (size_t size; (size = MIN(end - run->end, CHUNK_SIZE)); run->end += size) {
        if (!keep_going(error) || !source_read(source, run->end, chunk, size, error))
            return false;
        run->crc = crc_of(run->crc, chunk, size);
    }
    return true;
}

static bool is_sound_so_far(const struct crc32_check *check, struct error *error)
{
    return check->verdict != VERDICT_DAMAGED ||
           fail(error, ERROR_CHECKSUM,
                "%s does not match its checksum (CRC-32); " COPY_AGAIN OR_NOVERIFY,
                check->checksum.source->path);
}

/* Reads what lies between the runs. The lock is held. */
static bool complete(struct crc32_check *check, const struct run *runs, size_t count,
                     struct error *error)
{
    if (check->verdict != VERDICT_OPEN)
        return is_sound_so_far(check, error);
    struct run whole = {0};
    for (size_t i = 0; i < count; i++) {
        if (!read_on(check->checksum.source, &whole, runs[i].start, error))
            return false;
        extend(&whole, runs[i]);
    }
    if (!read_on(check->checksum.source, &whole, check->checksum.source->size, error))
        return false;
    check->verdict = whole.crc == check->expected ? VERDICT_SOUND : VERDICT_DAMAGED;
    return is_sound_so_far(check, error);
}

static bool verify(struct checksum *checksum, struct error *error)
{
    struct crc32_check *check = (struct crc32_check *)checksum;
    if (check->verdict != VERDICT_OPEN)
        return is_sound_so_far(check, error);
    HOLD(&check->lock);
    return complete(check, check->runs, check->run_count, error);
}

static bool note_read(struct checksum *checksum, uint64_t offset, const char *bytes, size_t size,
                      struct error *error)
{
    struct crc32_check *check = (struct crc32_check *)checksum;
    if (check->verdict != VERDICT_OPEN)
        return is_sound_so_far(check, error);
    struct run run = {offset, offset + size, crc_of(0, bytes, size)};
    HOLD(&check->lock);
    if (!check->runs)
        return complete(check, &run, 1, error);
    if (size)
        add_run(check, run);
    check->served += size;
    /* A reader of an array never asks for the header before it. */
    return check->served + LARGEST_HEADER < check->checksum.source->size
               ? is_sound_so_far(check, error)
               : complete(check, check->runs, check->run_count, error);
}

bool crc32_check_attach(struct source *source, uint32_t expected, struct arena *arena,
                        struct error *error)
{
    struct crc32_check *check = ARENA_NEW(arena, struct crc32_check, 1, error);
    if (!check)
        return false;
    *check = (struct crc32_check){
        .checksum = {.verify = verify, .note_read = note_read, .source = source},
        .expected = expected,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    source->checksum = &check->checksum;
    return source->size <= SMALL_SOURCE ||
           (check->runs = ARENA_NEW(arena, struct run, MOST_RUNS, error));
}
