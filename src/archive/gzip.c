#include "archive/gzip.h"

#include "archive/inflated.h"
#include "archive/inflated_blocks.h"
#include "archive/tar.h"
#include "base/path.h"
#include "base/thread.h"
#include "io/slice.h"

#include <dirent.h>

#define STRIDE (4 * MIB) /* two of them fit in the cache */
#define LEAST_SPOOLED_FILE (4 * MIB)

/* The first pass, during which the source grows. */
struct first_pass {
    struct inflated *inflated;
    uint64_t limit;
    uint64_t reached;
    enum stream_end end;
};

bool starts_as_gzip(struct span head)
{
    return span_starts_with(head, GZIP_MAGIC);
}

/* Job 0 inflates a stride while job 1 spools the one before. */
static bool take_stride(void *context, size_t job, struct error *error)
{
    struct first_pass *pass = context;
    struct inflated *inflated = pass->inflated;
    if (job == 1)
        return inflated_spool(inflated, inflated->source.size, error);
    AUTO(block_release)
    struct block *block =
        inflated_block_at(&inflated->stream, pass->reached + STRIDE, &(uint64_t){0}, error);
    if (!block)
        return false;
    const struct inflated_block *content = inflated_content(block);
    pass->reached = content->start + content->bytes.size;
    pass->end = content->after.end;
    return true;
}

static bool grow_to(void *context, uint64_t size, struct error *error)
{
    struct first_pass *pass = context;
    struct source *source = &pass->inflated->source;
    bool is_spooled = pass->inflated->stream.packed.size >= LEAST_SPOOLED_FILE;
    while (source->size < size && pass->end == STREAM_GOES_ON) {
        /* A tar's header tells of a member that is too large before any of it is inflated. */
        if ((size == UINT64_MAX ? source->size : size) > pass->limit)
            return fail_inflation(source->path, pass->limit, error);
        if (!parallel_for(is_spooled ? 2 : 1, take_stride, pass, error))
            return false;
        source->size = pass->reached;
    }
    return true;
}

/* Damage near the end can make a stream run on past its trailer, and so look cut. The trailer then
 * gives it away, with a size close to the one that came out. So do the zeros of a download that was
 * never finished, which inflate to plausible bytes. */
static bool has_damaged_end(const struct source *file, uint64_t inflated_size, bool *is_damaged,
                            struct error *error)
{
    uint32_t stated;
    if (file->size <= sizeof stated)
        return true;
    if (!source_read(file, file->size - sizeof stated, &stated, sizeof stated, error))
        return false;
    uint32_t excess = stated - (uint32_t)inflated_size;
    *is_damaged = !stated || MIN(excess, -excess) <= 64 * KIB;
    return true;
}

static bool pass_as_verified(struct checksum *checksum, struct error *error)
{
    return true;
}

/* A stream that is cut has no trailer, and so no checksum. */
static bool judge_end(struct first_pass *pass, struct archive *archive, struct arena *arena,
                      struct error *error)
{
    static struct checksum matching_trailers = {.verify = pass_as_verified};
    struct source *source = &pass->inflated->source;
    const struct source *file = pass->inflated->stream.packed.source;
    if (pass->end == STREAM_FINISHED) {
        source->checksum = &matching_trailers;
        return true;
    }
    bool is_damaged = pass->end == STREAM_INVALID;
    if (!is_damaged && !has_damaged_end(file, source->size, &is_damaged, error))
        return false;
    if (is_damaged) {
        error_set(error, ERROR_CHECKSUM,
                  "%s is damaged: what it inflates to does not match its checksum, so any file in "
                  "it may be wrong; " COPY_AGAIN OR_NOVERIFY,
                  file->path);
        archive->fault = arena_fault(arena, error);
        return archive->fault && source_distrust(source, arena, error);
    }
    fail_cut_archive(file, NULL, 0, error);
    if (!archive->fault)
        archive->fault = arena_fault(arena, error);
    return archive->fault;
}

static const struct source *open_content(const struct archive *archive,
                                         const struct archive_member *member, const char *path,
                                         struct arena *arena, struct error *error)
{
    return slice_open(whole_of(archive->source), path, arena, error);
}

static struct archive *archive_of_one(struct first_pass *pass, struct arena *arena,
                                      struct error *error)
{
    const struct source *source = &pass->inflated->source;
    struct archive *archive = ARENA_NEW(arena, struct archive, 1, error);
    struct archive_member *member = ARENA_NEW(arena, struct archive_member, 1, error);
    if (!archive || !member || !grow_to(pass, UINT64_MAX, error))
        return NULL;
    *member = (struct archive_member){
        .name = span_of(path_name(source->path)), .size = source->size, .type = DT_REG};
    if (member->name.size > strlen(".gz"))
        span_strip_suffix(&member->name, ".gz");
    *archive = (struct archive){source, member, 1, .open = open_content};
    return arena_keep(arena, &member->name, error) ? archive : NULL;
}

const struct archive *gzip_read(const struct source *file, uint64_t limit, struct arena *arena,
                                struct error *error)
{
    struct deflate_stream stream = {whole_of(file), .is_gzip = true};
    struct first_pass pass = {inflated_open(stream, 0, file->path, arena, error), limit};
    if (!pass.inflated || !grow_to(&pass, TAR_BLOCK_SIZE, error))
        return NULL;
    const struct source *source = &pass.inflated->source;
    char bytes[TAR_BLOCK_SIZE];
    struct span head = {bytes, MIN(source->size, sizeof bytes)};
    if (!source_read(source, 0, bytes, head.size, error))
        return NULL;
    struct archive *archive = starts_as_tar(head)
                                  ? tar_read_growing(source, grow_to, &pass, arena, error)
                                  : archive_of_one(&pass, arena, error);
    return archive && grow_to(&pass, UINT64_MAX, error) && judge_end(&pass, archive, arena, error)
               ? archive
               : NULL;
}
