#include "formats/tensorflow/checkpoint/bundle_data.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/thread.h"
#include "io/running_crc.h"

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

bool bundle_piece_is_present(const struct piece *piece, uint64_t *variants_left)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct source *source = piece->shard->source;
    struct elements elements;
    struct error error;
    if (range_fits(piece->offset, piece->size, source->size))
        return true;
    if (!is_variant(piece) || piece->elements > *variants_left)
        return false;
    *variants_left -= piece->elements;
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
        return elements_bundle_crc32c(&elements, piece->shard->big_endian, crc, error);
    }
    struct checksum_work work = {.region = elements.region, .progress = progress};
    bool read = parallel_for(divide_up(piece->size, BYTES_PER_JOB), checksum_part, &work, error);
    *crc = work.crc;
    return read;
}

static bool refuse_if_damaged(const struct piece *piece, struct error *error)
{
    return piece->verdict != VERDICT_DAMAGED ||
           fail(error, ERROR_CHECKSUM, "%s: tensor %s fails its checksum; " COPY_AGAIN OR_NOVERIFY,
                piece->shard->source->path, show(piece->tensor->key).text);
}

/* The first verdict stands, so that a damaged tensor fails every time. */
static bool record_checksum(struct piece *piece, uint32_t crc, struct error *error)
{
    unsigned char open = VERDICT_OPEN;
    atomic_compare_exchange_strong(&piece->verdict, &open,
                                   crc == piece->crc ? VERDICT_SOUND : VERDICT_DAMAGED);
    return refuse_if_damaged(piece, error);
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

static const struct source *source_as_opened(const struct piece *piece, struct edition *edition,
                                             struct error *error)
{
    const struct shard *shard = piece->shard;
    return !shard->fault || fail_with(error, shard->fault)
               ? edition_as_opened(edition, shard->source)
               : NULL;
}

/* If the shard has been touched or written to since it was opened, a piece is served only once its
 * checksum shows that it still belongs to the same save. */
static const struct source *source_as_now(const struct piece *piece, struct edition *now,
                                          struct error *error)
{
    if (!source_as_opened(piece, now, error))
        return NULL;
    const struct source *source = edition_as_now(now, piece->shard->source, error);
    if (!source || now->is_original)
        return source;

    struct later_versions *known =
        memo_get(piece->tensor->set->memo, new_later_versions, piece, error);
    if (!known)
        return NULL;
    if (now->version != known->intact && now->version != known->altered) {
        uint32_t crc;
        bool read = compute_checksum(piece, source, NULL, &crc, error);
        if (!read && !error_is_permanent(error))
            return NULL;
        *(read && crc == piece->crc ? &known->intact : &known->altered) = now->version;
    }
    if (now->version == known->intact)
        return source;
    edition_report_change(now);
    error_set(
        error, ERROR_CHANGED,
        "%s has changed since it was opened, and no longer holds tensor %s; open or mount it again",
        source->path, show(piece->tensor->key).text);
    return NULL;
}

static bool verify_once(struct piece *piece, atomic_uint_least64_t *progress, struct error *error)
{
    if (piece->verdict != VERDICT_OPEN) {
        if (progress)
            *progress += piece->size;
        return refuse_if_damaged(piece, error);
    }
    struct edition edition;
    uint32_t crc;
    const struct source *source = source_as_now(piece, &edition, error);
    return source && compute_checksum(piece, source, progress, &crc, error) &&
           record_checksum(piece, crc, error);
}

static void *locate_strings(const void *subject, struct arena *arena, struct error *error)
{
    struct edition edition;
    struct elements *elements = ARENA_NEW(arena, struct elements, 1, error);
    const struct source *source = elements ? source_as_now(subject, &edition, error) : NULL;
    if (!source || !find_elements(subject, source, elements, arena, error))
        return NULL;
    elements->region.source = NULL; /* each use brings its own */
    return elements;
}

static bool open_piece(struct open_piece *open, struct piece *piece, struct error *error)
{
    const struct source *source = source_as_now(piece, &open->edition, error);
    if (!source)
        return false;
    if (piece->tensor->element_size)
        return find_elements(piece, source, &open->elements, NULL, error);
    const struct elements *elements =
        memo_get(piece->tensor->set->memo, locate_strings, piece, error);
    if (!elements)
        return false;
    open->elements = *elements;
    open->elements.region.source = source;
    return true;
}

static void *new_running_crc(const void *subject, struct arena *arena, struct error *error)
{
    const struct piece *piece = subject;
    struct running_crc *running = ARENA_NEW(arena, struct running_crc, 1, error);
    if (running)
        running_crc_start(running, &crc32c_kind, piece->size);
    return running;
}

static bool account_for(struct piece *piece, uint64_t offset, const char *bytes, size_t size,
                        struct error *error)
{
    if (piece->verdict != VERDICT_OPEN)
        return refuse_if_damaged(piece, error);
    if (size == piece->size)
        return record_checksum(piece, crc32c(0, bytes, size), error);
    struct running_crc *running = memo_get(piece->tensor->set->memo, new_running_crc, piece, error);
    if (!running)
        return false;
    struct crc_progress progress = running_crc_add(running, offset, bytes, size);
    if (progress.is_whole)
        return record_checksum(piece, progress.crc, error);
    if (progress.surely_unread)
        return true;
    return verify_once(piece, NULL, error);
}

static bool read_stored(const struct piece *piece, const struct source *source, uint64_t offset,
                        void *out, size_t size, struct error *error)
{
    struct elements elements;
    return source && find_elements(piece, source, &elements, NULL, error) &&
           source_read(source, piece->offset + offset, out, size, error);
}

/* Nearly always the shard is as it was opened, which then costs one look at it and not two. */
static bool read_trusted(const struct piece *piece, uint64_t offset, void *out, size_t size,
                         struct error *error)
{
    struct edition edition;
    return read_stored(piece, source_as_opened(piece, &edition, error), offset, out, size, error) ||
           (error_may_heal(error) &&
            read_stored(piece, source_as_now(piece, &edition, error), offset, out, size, error));
}

static void *reach_verdict(const void *subject, struct arena *arena, struct error *error)
{
    struct piece *piece = (struct piece *)subject;
    return verify_once(piece, NULL, error) ? piece : NULL;
}

/* The kernel asks for several parts at once, and the memo has only one thread read them all. */
static bool verify_ahead(struct piece *piece, struct error *error)
{
    if (piece->verdict != VERDICT_OPEN)
        return refuse_if_damaged(piece, error);
    return memo_get(piece->tensor->set->memo, reach_verdict, piece, error);
}

static bool read_piece(struct piece *piece, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    const struct tensor *tensor = piece->tensor;
    uint64_t offset = first * tensor->element_size;
    size_t size = count * tensor->element_size;
    bool is_partial = size < piece->size;
    if (is_partial && is_verified_first(verification, piece->size) && !verify_ahead(piece, error))
        return false;
    if (!read_trusted(piece, offset, out, size, error))
        return false;
    if (verification != VERIFY_NEVER && !account_for(piece, offset, out, size, error))
        return false;
    if (piece->shard->big_endian)
        dtype_swap_bytes(tensor_dtype(tensor), out, size);
    return true;
}

/* Only these two errors name the tensor themselves. */
static bool verify_piece(struct piece *piece, atomic_uint_least64_t *progress, struct error *error)
{
    return verify_once(piece, progress, error) ||
           (error->code != ERROR_CHECKSUM && error->code != ERROR_SHORT_SHARD &&
            tensor_blame(piece->tensor, error));
}

static uint64_t cost_of_piece(const struct piece *piece)
{
    return piece->size;
}

const struct piece_kind bundle_piece_kind = {
    open_piece, read_piece, verify_piece, cost_of_piece, .has_checksum = true, .has_own_crc = true};
