#include "formats/numpy/write_npz.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/thread.h"
#include "formats/numpy/write_npy.h"
#include "tensor/strings.h"
#include "tensor/widen.h"

#include <isa-l/crc.h>
#include <stdatomic.h>
#include <unistr.h>
#include <zlib.h>

#define TITLE "npz"
#define ZIP64_VERSION 45
#define UTF8_NAMES 0x0800
#define FIRST_OF_1980 33
#define IN_ZIP64_FIELD 0xFFFFFFFF
#define SUFFIX ".npy"
#define LOCAL_HEADER_SIZE (30 + 20) /* less the name */

#define BYTES_PER_JOB (4 * MIB)
#define CHUNK_SIZE (128 * KIB)

struct member {
    struct span name;
    const struct tensor *tensor;
    uint64_t offset; /* of its local header; known only in the central directory */
    uint64_t size;
    atomic_uint_least32_t *crc;
};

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
static bool compute_checksum(const struct tensor *tensor, uint32_t *crc, struct error *error)
{
    struct window nothing = {0};
    if (!npy_put(tensor, &nothing, error))
        return false;
    struct checksum_work work = {tensor, nothing.position};
    bool read = parallel_for(divide_up(work.size, BYTES_PER_JOB), checksum_part, &work, error);
    *crc = work.crc;
    return read;
}

static void *build_checksum(const void *tensor, struct arena *arena, struct error *error)
{
    uint32_t *crc = ARENA_NEW(arena, uint32_t, 1, error);
    return crc && compute_checksum(tensor, crc, error) ? crc : NULL;
}

/* The memo has only one thread read a large tensor, but would cost more than a small one is worth.
 */
static bool checksum_of(const struct member *member, uint32_t *crc, struct error *error)
{
    if (member->size > BYTES_PER_JOB) {
        const uint32_t *built =
            memo_get(member->tensor->set->memo, build_checksum, member->tensor, error);
        *crc = built ? *built : 0;
        return built;
    }
    if (!(*crc = *member->crc) && !compute_checksum(member->tensor, crc, error))
        return false;
    *member->crc = *crc;
    return true;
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
static bool put_header(const struct member *member, bool central, struct window *window,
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

    uint32_t crc = 0;
    if (window_wants(window, sizeof crc) && !checksum_of(member, &crc, error))
        return false;
    add32(&out, crc);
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

static bool put_end(const struct export_layout *layout, uint64_t directory_offset,
                    struct window *window, struct error *error)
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
        add64(&out, window->position - directory_offset);
        add64(&out, directory_offset);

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
        return put_end(layout, cursor->part, window, error);
    bool is_central = row >= layout->count;
    const struct tensor_path *entry = export_member(layout, row % layout->count);
    struct window measure = {0};
    if (!npy_put(entry->tensor, &measure, error))
        return false;
    struct member member = {entry->path, entry->tensor, cursor->part, measure.position,
                            &layout->crcs[row % layout->count]};
    if (!put_header(&member, is_central, window, error))
        return false;
    if (is_central)
        cursor->part += LOCAL_HEADER_SIZE + member.name.size + strlen(SUFFIX) + member.size;
    else if (window_wants(window, member.size))
        return npy_put(member.tensor, window, error);
    else
        window_claim(window, member.size);
    return true;
}

static bool lay_out(struct export_layout *layout, struct arena *arena, struct error *error)
{
    if (!(layout->crcs = ARENA_NEW(arena, atomic_uint_least32_t, layout->count, error)))
        return false;
    layout->rows = rows_measure(2 * layout->count + 1, put_row, layout, arena, error);
    return layout->rows;
}

/* Whether unzipping the file would keep the name, and stay in its folder. */
static bool can_name(struct span name)
{
    struct span part;
    for (size_t at = 0; span_next_part(name, '/', &at, &part);)
        if (span_among(part, (const char *const[]){"", ".", "..", NULL}))
            return false;
    return !memchr(name.data, '\0', name.size) && !memchr(name.data, '\\', name.size) &&
           !u8_check((const uint8_t *)name.data, name.size);
}

const struct export_format npz_export = {{TITLE, npy_can_hold, can_name}, lay_out, put_row};

/* NumPy pads strings with NULs, and drops any at the end when it reads them. */
static bool check_strings(const struct tensor_edit *entry, struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = entry->values};
    for (uint64_t i = 0; i < entry->values->elements; i++) {
        char last = ' ';
        if (!keep_going(error) || !string_seek(&strings, i, error) ||
            (strings.string.size &&
             !string_read(&strings, strings.string.size - 1, &last, 1, error)))
            return false;
        if (!last)
            return fail(error, ERROR_UNSUPPORTED,
                        TITLE " cannot hold tensor %s, a string of which ends in a NUL; leave it "
                              "out with --drop, or write a checkpoint",
                        show(entry->path).text);
    }
    return true;
}

static void *prepare(struct model_edit *edit, struct error *error)
{
    void *plan = export_prepare(edit, &npz_export, error);
    bool is_noted[DTYPE_COUNT] = {0};
    for (size_t i = 0; plan && i < edit->count; i++) {
        const struct tensor *tensor = edit->tensors[i].values;
        if (tensor && tensor->dtype == DTYPE_STRING && !check_strings(&edit->tensors[i], error))
            return NULL;
        if (tensor && npy_is_widened(tensor_dtype(tensor)) && !is_noted[tensor->dtype]) {
            is_noted[tensor->dtype] = true;
            edit_note(edit, "NumPy lacks %s, so such tensors are widened, with the same values",
                      tensor_dtype(tensor)->name);
        }
    }
    return plan;
}

const struct writer npz_writer = {TITLE, prepare, export_write};
