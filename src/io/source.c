#include "io/source.h"

#include "base/crc32c.h"
#include "base/interrupt.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static bool read_memory(const struct source *source, uint64_t offset, void *out, size_t size,
                        struct error *error)
{
    memcpy(out, source->bytes + offset, size);
    return true;
}

struct source source_in_memory(struct span bytes, const char *path)
{
    return (struct source){.path = path,
                           .size = bytes.size,
                           .read = read_memory,
                           .bytes = bytes.size ? bytes.data : ""};
}

bool source_read(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    if (!range_fits(offset, size, source->size))
        return fail(error, ERROR_DAMAGED,
                    "%s ends after %" PRIu64 " bytes, in the middle of its data; " COPY_AGAIN,
                    source->path, source->size);
    return size == 0 || source->read(source, offset, out, size, error);
}

bool source_read_step(const struct source *source, uint64_t offset, void *out, size_t size,
                      struct error *error)
{
    bool reads_ahead = source->read_for_parser && size && range_fits(offset, size, source->size);
    return (reads_ahead ? source->read_for_parser : source_read)(source, offset, out, size, error);
}

bool region_read(struct region region, uint64_t offset, void *out, size_t size,
                 enum verification verification, struct error *error)
{
    const struct source *source = region.source;
    struct checksum *checksum = verification == VERIFY_NEVER ? NULL : source->checksum;
    bool is_own =
        checksum && checksum->source == source && source->size - region.size <= LARGEST_HEADER;
    bool is_streamed =
        is_own && (size == region.size || !is_verified_first(verification, region.size));
    if (checksum && !is_streamed && !checksum->verify(checksum, error))
        return false;
    if (!source_read(source, region.offset + offset, out, size, error))
        return false;
    return !is_streamed || checksum->note_read(checksum, region.offset + offset, out, size, error);
}

bool source_verify(const struct source *source, struct error *error)
{
    return !source->checksum || source->checksum->verify(source->checksum, error);
}

struct distrust {
    struct checksum checksum;
    const struct fault *fault;
};

static bool fail_distrusted(struct checksum *checksum, struct error *error)
{
    return fail_with(error, ((const struct distrust *)checksum)->fault);
}

bool source_distrust(struct source *source, struct arena *arena, struct error *error)
{
    const struct fault *fault = arena_fault(arena, error);
    struct distrust *distrust = fault ? ARENA_NEW(arena, struct distrust, 1, error) : NULL;
    if (!distrust)
        return false;
    *distrust = (struct distrust){.checksum.verify = fail_distrusted, .fault = fault};
    source->checksum = &distrust->checksum;
    return true;
}

bool source_crc(const struct source *source, crc_extender *extend, uint64_t offset, uint64_t size,
                uint32_t *crc, struct error *error)
{
    size_t step = MIN(size, 120 * KIB);
    AUTO(free_pointer) char *chunk = malloc(step + 1);
    if (!chunk)
        return fail_memory(error);
    for (uint64_t done = 0; done < size; done += step) {
        step = MIN(step, size - done);
        if (!keep_going(error) || !source_read(source, offset + done, chunk, step, error))
            return false;
        *crc = extend(*crc, chunk, step);
    }
    return true;
}

bool source_crc32c(const struct source *source, uint64_t offset, uint64_t size, uint32_t *crc,
                   struct error *error)
{
    return source_crc(source, crc32c, offset, size, crc, error);
}

mode_t closed_to(const struct stat *original)
{
    mode_t group = original->st_mode & S_IRGRP ? 0 : S_IRWXG;
    mode_t others = original->st_mode & S_IROTH ? 0 : S_IRWXO;
    return group | others;
}

bool fail_cut_header(const struct source *source, uint64_t needed, struct error *error)
{
    return fail(error, ERROR_SHORT_SHARD,
                "%s holds %" PRIu64 " of %" PRIu64
                " bytes that its header alone needs; if it is being copied, wait and open it "
                "again; or " COPY_AGAIN,
                source->path, source->size, needed);
}

ssize_t descriptor_path(int fd, char *out, size_t size)
{
    char handle[32];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    return fd < 0 ? -1 : readlink(handle, out, size);
}

bool sources_compare(const struct source *a, const struct source *b, bool *differ,
                     struct error *error)
{
    char x[32 * KIB];
    char y[sizeof x];
    *differ = a->size != b->size;
    for (uint64_t at = 0; !*differ && at < a->size; at += sizeof x) {
        size_t size = MIN(a->size - at, sizeof x);
        if (!keep_going(error) || !region_read(whole_of(a), at, x, size, VERIFY_FIRST, error) ||
            !region_read(whole_of(b), at, y, size, VERIFY_FIRST, error))
            return false;
        *differ = memcmp(x, y, size) != 0;
    }
    return true;
}
