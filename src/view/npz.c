/* The npz exports: an uncompressed zip64 archive of .npy files. */
#include "base/thread.h"
#include "view/export.h"
#include "view/npy.h"

#include <isa-l/crc.h>
#include <stdatomic.h>
#include <zlib.h>

#define ZIP64_VERSION 45
#define UTF8_NAMES 0x0800
#define FIRST_OF_1980 33
#define IN_ZIP64_FIELD 0xFFFFFFFF
#define SUFFIX ".npy"
#define LOCAL_HEADER_SIZE (30 + 20) /* less the name */

#define BYTES_PER_JOB (4 * MIB)
#define CHUNK_SIZE (128 * KIB)

struct checksum_work {
    const struct tensor *tensor;
    uint64_t size;
    atomic_uint_least32_t crc;
};

static bool checksum_part(void *context, size_t job, struct error *error)
{
    struct checksum_work *work = context;
    uint64_t end = MIN((job + 1) * BYTES_PER_JOB, work->size);
    AUTO(free_pointer) char *chunk = malloc(MIN(work->size, CHUNK_SIZE));
    if (!chunk)
        return fail_memory(error);
    uLong crc = 0;
    for (uint64_t at = job * BYTES_PER_JOB; at < end; at += CHUNK_SIZE) {
        struct window window = window_on(at, chunk, MIN(end - at, CHUNK_SIZE));
        if (!npy_put(work->tensor, &window, error))
            return false;
        crc =
            crc32_gzip_refl((uint32_t)crc, (const unsigned char *)chunk, window.end - window.start);
    }
    work->crc ^= (uint32_t)crc32_combine(crc, 0, (z_off_t)(work->size - end));
    return true;
}

/* Zip has another CRC than TensorFlow, so this takes a pass over the data. */
static void *compute_checksum(const void *tensor, struct arena *arena, struct error *error)
{
    struct window nothing = {0};
    uint32_t *crc = ARENA_NEW(arena, uint32_t, 1, error);
    if (!crc || !npy_put(tensor, &nothing, error))
        return NULL;
    struct checksum_work work = {tensor, nothing.position};
    if (!parallel_for(divide_up(work.size, BYTES_PER_JOB), checksum_part, &work, error))
        return NULL;
    *crc = work.crc;
    return crc;
}

static void add16(struct buffer *out, uint64_t value)
{
    buffer_add_integer(out, value, 2);
}

static void add32(struct buffer *out, uint64_t value)
{
    buffer_add_integer(out, value, 4);
}

static void add64(struct buffer *out, uint64_t value)
{
    buffer_add_integer(out, value, 8);
}

/* A member's local header, or its entry in the central directory. */
static bool put_header(const struct export_member *member, bool central, struct window *window,
                       struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    buffer_add_text(&out, central ? "PK\1\2" : "PK\3\4");
    if (central)
        add16(&out, ZIP64_VERSION);
    add16(&out, ZIP64_VERSION);
    add16(&out, UTF8_NAMES);
    add32(&out, 0); /* stored, at midnight */
    add16(&out, FIRST_OF_1980);
    if (!window_flush(window, &out, error))
        return false;

    const uint32_t *crc = &(uint32_t){0};
    if (window_wants(window, sizeof *crc) &&
        !(crc = memo_get(member->tensor->set->memo, compute_checksum, member->tensor, error)))
        return false;
    add32(&out, *crc);
    add32(&out, IN_ZIP64_FIELD);
    add32(&out, IN_ZIP64_FIELD);
    add16(&out, member->name.size + strlen(SUFFIX));
    add16(&out, central ? 28 : 20); /* the size of the zip64 field */
    if (central) {
        buffer_add_repeated(&out, 0, 10); /* no comment, disk number or attributes */
        add32(&out, IN_ZIP64_FIELD);
    }
    buffer_add_span(&out, member->name);
    buffer_add_text(&out, SUFFIX);
    add16(&out, 1);
    add16(&out, central ? 24 : 16);
    add64(&out, member->size);
    add64(&out, member->size);
    if (central)
        add64(&out, member->offset);
    return window_flush(window, &out, error);
}

static bool put_end(const struct export_layout *layout, struct window *window, struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    /* NumPy knows an empty archive only by the plain record at its very start. */
    bool is_empty = !layout->count;
    if (!is_empty) {
        buffer_add_text(&out, "PK\6\6");
        add64(&out, 44); /* the size of the rest of this record */
        add16(&out, ZIP64_VERSION);
        add16(&out, ZIP64_VERSION);
        add64(&out, 0); /* disk numbers */
        add64(&out, layout->count);
        add64(&out, layout->count);
        add64(&out, window->position - layout->members_size);
        add64(&out, layout->members_size);

        buffer_add_text(&out, "PK\6\7");
        add32(&out, 0);
        add64(&out, window->position);
        add32(&out, 1); /* disks */
    }
    buffer_add_text(&out, "PK\5\6");
    add32(&out, 0);
    buffer_add_repeated(&out, is_empty ? 0 : (char)0xFF,
                        12); /* counts, size and offset: see above */
    add16(&out, 0);
    return window_flush(window, &out, error);
}

/* The rows are the members, their entries in the central directory, and the end. */
static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    const struct export_layout *layout = context;
    uint64_t row = cursor->row++;
    if (row == 2 * layout->count)
        return put_end(layout, window, error);
    const struct export_member *member = &layout->members[row % layout->count];
    if (!put_header(member, row >= layout->count, window, error))
        return false;
    if (row >= layout->count)
        return true;
    if (window_wants(window, member->size))
        return npy_put(member->tensor, window, error);
    window_claim(window, member->size);
    return true;
}

static bool lay_out(struct export_layout *layout, struct arena *arena, struct error *error)
{
    for (struct export_member *member = layout->members; member < layout->members + layout->count;
         member++) {
        struct window nothing = {0};
        if (!npy_put(member->tensor, &nothing, error))
            return false;
        member->offset = layout->members_size;
        member->size = nothing.position;
        layout->members_size +=
            LOCAL_HEADER_SIZE + member->name.size + strlen(SUFFIX) + member->size;
    }
    layout->rows = rows_measure(2 * layout->count + 1, put_row, layout, arena, error);
    return layout->rows;
}

const struct export_format npz_format = {npy_can_hold, lay_out, put_row};
