#include "io/gzip.h"

#include "base/path.h"
#include "base/thread.h"
#include "io/inflate_cache.h"
#include "io/inflated.h"
#include "io/slice.h"
#include "io/tar.h"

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

/* The verdict of the trailers, which cover all members at once. */
struct trailer_check {
    struct checksum checksum;
    const struct fault *fault;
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
    AUTO(inflated_block_release)
    const struct inflated_block *block =
        inflated_block_at(&inflated->stream, pass->reached + STRIDE, &(uint64_t){0}, error);
    if (block) {
        pass->reached = block->start + block->bytes.size;
        pass->end = block->end;
    }
    return block;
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

/* Damage near the end can make a stream run on past its trailer. That trailer then gives it away,
 * with a size close to the one that came out. */
static bool has_overrun_trailer(const struct source *file, uint64_t inflated_size, bool *has,
                                struct error *error)
{
    uint32_t stated = 0;
    if (file->size > sizeof stated &&
        !source_read(file, file->size - sizeof stated, &stated, sizeof stated, error))
        return false;
    uint32_t excess = stated - (uint32_t)inflated_size;
    *has = stated && MIN(excess, -excess) <= 64 * KIB;
    return true;
}

static bool verify_trailers(struct checksum *checksum, struct error *error)
{
    const struct fault *fault = ((struct trailer_check *)checksum)->fault;
    return !fault || fail_with(error, fault);
}

static bool note_read(struct checksum *checksum, uint64_t offset, const char *bytes, size_t size,
                      struct error *error)
{
    return verify_trailers(checksum, error);
}

/* A stream that is cut has no trailer, and so no checksum. */
static bool judge_end(struct first_pass *pass, struct archive *archive, struct arena *arena,
                      struct error *error)
{
    struct source *source = &pass->inflated->source;
    const struct source *file = pass->inflated->stream.packed.source;
    bool is_damaged = pass->end == STREAM_INVALID;
    if (pass->end == STREAM_CUT && !has_overrun_trailer(file, source->size, &is_damaged, error))
        return false;
    if (pass->end == STREAM_CUT && !is_damaged) {
        fail_cut_archive(file, NULL, 0, error);
        return archive->fault || (archive->fault = arena_fault(arena, error));
    }
    struct trailer_check *check = ARENA_NEW(arena, struct trailer_check, 1, error);
    if (!check)
        return false;
    check->checksum = (struct checksum){note_read, verify_trailers};
    source->checksum = &check->checksum;
    if (!is_damaged)
        return true;
    error_set(error, ERROR_CHECKSUM,
              "%s is damaged: what it inflates to does not match its checksum, so any file in it "
              "may be wrong; " COPY_AGAIN,
              file->path);
    return (archive->fault = check->fault = arena_fault(arena, error));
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
