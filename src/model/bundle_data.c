#include "model/bundle_data.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/thread.h"
#include "model/coverage.h"

#include <inttypes.h>

#define BYTES_PER_JOB (4 * MIB)

static bool is_variant(const struct piece *piece)
{
    return tensor_dtype(piece->tensor)->kind == KIND_OPAQUE;
}

static bool find_elements(const struct piece *piece, const struct source *source,
                          struct elements *elements, struct arena *arena, struct error *error)
{
    struct region region = {source, piece->offset, piece->size};
    const struct dtype *dtype = tensor_dtype(piece->tensor);
    bool fits = range_fits(region.offset, region.size, source->size);
    if (piece->tensor->element_size) {
        *elements = (struct elements){region, dtype, ENCODING_PLAIN, piece->elements};
        if (fits)
            return true;
    } else if (fits || (is_variant(piece) && region.offset <= source->size)) {
        /* TensorFlow before 1.7 overstated the size of variants. */
        region.size = MIN(region.size, source->size - region.offset);
        if (elements_in_bundle(elements, region, dtype, piece->elements, arena, error))
            return true;
        if (fits || !error_is_permanent(error))
            return false;
    }
    return fail(error, ERROR_SHORT_SHARD,
                "%s holds %" PRIu64 " bytes, but tensor %s needs %" PRIu64
                "; wait if it is being copied, or " COPY_AGAIN,
                source->path, source->size, show(piece->tensor->key).text,
                piece->offset + piece->size);
}

bool bundle_piece_is_present(const struct piece *piece, uint64_t *patience)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = piece->shard->source;
    struct elements elements;
    struct error error;
    if (range_fits(piece->offset, piece->size, source->size))
        return true;
    if (!is_variant(piece) || piece->elements > *patience)
        return false;
    *patience -= piece->elements;
    return find_elements(piece, source, &elements, &scratch, &error);
}

struct checksum_work {
    struct region region;
    atomic_uint_least64_t *progress;
    atomic_uint_least32_t crc;
};

static bool checksum_part(void *context, size_t job, struct error *error)
{
    struct checksum_work *work = context;
    uint64_t start = job * BYTES_PER_JOB;
    uint64_t size = MIN(work->region.size - start, BYTES_PER_JOB);
    uint32_t crc = 0;
    if (!source_crc32c(work->region.source, work->region.offset + start, size, &crc, error))
        return false;
    work->crc ^= crc32c_share(crc, work->region.size - start - size);
    if (work->progress)
        *work->progress += size;
    return true;
}

static bool compute_checksum(const struct piece *piece, const struct source *source,
                             atomic_uint_least64_t *progress, uint32_t *crc, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct elements elements;
    if (!find_elements(piece, source, &elements, &scratch, error))
        return false;
    if (elements.encoding != ENCODING_PLAIN) {
        if (progress)
            *progress += piece->size;
        return elements_bundle_crc32c(&elements, piece->tensor->set->big_endian, crc, error);
    }
    struct checksum_work work = {.region = elements.region, .progress = progress};
    bool read = parallel_for(divide_up(piece->size, BYTES_PER_JOB), checksum_part, &work, error);
    *crc = work.crc;
    return read;
}

static bool not_condemned(const struct piece *piece, struct error *error)
{
    return piece->verdict != VERDICT_DAMAGED ||
           fail(error, ERROR_CHECKSUM,
                "%s: tensor %s fails its checksum; " COPY_AGAIN
                ", or read it as it is with -o noverify",
                piece->shard->source->path, show(piece->tensor->key).text);
}

/* The first verdict stands, so that a damaged tensor fails every time. */
static bool judge(struct piece *piece, uint32_t crc, struct error *error)
{
    unsigned char open = VERDICT_OPEN;
    atomic_compare_exchange_strong(&piece->verdict, &open,
                                   crc == piece->crc ? VERDICT_SOUND : VERDICT_DAMAGED);
    return not_condemned(piece, error);
}

/* Versions of a shard, from after it was opened, in which a piece was found intact, and not. */
struct later_versions {
    atomic_uint_least64_t intact;
    atomic_uint_least64_t altered;
};

static void *new_later_versions(const void *piece, struct arena *arena, struct error *error)
{
    return ARENA_NEW(arena, struct later_versions, 1, error);
}

/* The shard as it is now. If it has been touched or written to since it was opened, a piece is
 * served only once its checksum shows that it still belongs to the same save. */
static bool trusted_source(const struct piece *piece, struct source *now, struct error *error)
{
    const struct shard *shard = piece->shard;
    if (shard->fault)
        return fail_with(error, shard->fault);
    if (!source_as_now(shard->source, now, error))
        return false;
    uint64_t version = source_version(now);
    if (version == source_version(shard->source))
        return true;

    struct later_versions *known =
        memo_get(piece->tensor->set->memo, new_later_versions, piece, error);
    if (!known)
        return false;
    if (version != known->intact && version != known->altered) {
        uint32_t crc;
        bool read = compute_checksum(piece, now, NULL, &crc, error);
        if (!read && !error_is_permanent(error))
            return false;
        *(read && crc == piece->crc ? &known->intact : &known->altered) = version;
    }
    return version == known->intact || fail(error, ERROR_CHANGED,
                                            "%s has changed since it was opened, and no longer "
                                            "holds tensor %s; open or mount it "
                                            "again",
                                            now->path, show(piece->tensor->key).text);
}

bool bundle_verify_piece(struct piece *piece, atomic_uint_least64_t *progress, struct error *error)
{
    if (piece->verdict != VERDICT_OPEN) {
        if (progress)
            *progress += piece->size;
        return not_condemned(piece, error);
    }
    struct source source;
    uint32_t crc;
    return trusted_source(piece, &source, error) &&
           compute_checksum(piece, &source, progress, &crc, error) && judge(piece, crc, error);
}

static void *survey_strings(const void *subject, struct arena *arena, struct error *error)
{
    struct source source;
    struct elements *elements = ARENA_NEW(arena, struct elements, 1, error);
    if (!elements || !trusted_source(subject, &source, error) ||
        !find_elements(subject, &source, elements, arena, error))
        return NULL;
    elements->region.source = NULL; /* each use brings its own */
    return elements;
}

bool bundle_open_piece(struct open_piece *open, struct piece *piece, struct error *error)
{
    if (!trusted_source(piece, &open->source, error))
        return false;
    if (piece->tensor->element_size)
        return find_elements(piece, &open->source, &open->elements, NULL, error);
    const struct elements *elements =
        memo_get(piece->tensor->set->memo, survey_strings, piece, error);
    if (!elements)
        return false;
    open->elements = *elements;
    open->elements.region.source = &open->source;
    return true;
}

static void *new_coverage(const void *piece, struct arena *arena, struct error *error)
{
    return ARENA_NEW(arena, struct coverage, 1, error);
}

static bool account_for(struct piece *piece, uint64_t offset, const char *bytes, size_t size,
                        struct error *error)
{
    if (piece->verdict != VERDICT_OPEN)
        return not_condemned(piece, error);
    if (size == piece->size)
        return judge(piece, crc32c(0, bytes, size), error);
    struct coverage *coverage = memo_get(piece->tensor->set->memo, new_coverage, piece, error);
    if (!coverage)
        return false;
    uint32_t crc;
    switch (coverage_add(coverage, piece->size, offset, bytes, size, &crc)) {
    case COVERAGE_WHOLE:
        return judge(piece, crc, error);
    case COVERAGE_UNSURE:
        return bundle_verify_piece(piece, NULL, error);
    default:
        return true;
    }
}

static void swap_bytes(char *bytes, size_t size, size_t width)
{
    for (char *number = bytes; number < bytes + size; number += width) {
        uint64_t value = 0;
        memcpy(&value, number, width);
        value = __builtin_bswap64(value) >> (64 - 8 * width);
        memcpy(number, &value, width);
    }
}

bool bundle_read_piece(struct piece *piece, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    const struct tensor *tensor = piece->tensor;
    uint64_t offset = first * tensor->element_size;
    size_t size = count * tensor->element_size;
    struct open_piece open;
    if ((verification == VERIFY_FIRST && !bundle_verify_piece(piece, NULL, error)) ||
        !bundle_open_piece(&open, piece, error) ||
        !source_read(&open.source, piece->offset + offset, out, size, error) ||
        (verification == VERIFY_AS_READ && !account_for(piece, offset, out, size, error)))
        return false;
    if (tensor->set->big_endian) {
        coverage_catch_up(); /* the checksum is of the bytes as stored */
        swap_bytes(out, size, tensor->element_size / dtype_parts(tensor_dtype(tensor)));
    }
    return true;
}
