#include "analysis/check/check_tail.h"

#include "base/escape.h"
#include "base/interrupt.h"

#include <inttypes.h>

#define FEWEST_ZEROS (4 * KIB)
#define SAMPLE_SIZE UINT64_C(64) /* bytes that tell values from zeros */
#define SHORTEST_ROW (2 * SAMPLE_SIZE)
#define ROWS_SAMPLED 16

struct placed {
    const struct tensor *tensor;
    struct region place;
};

static int file_order(const void *a, const void *b)
{
    const struct source *first = ((const struct placed *)a)->place.source;
    const struct source *second = ((const struct placed *)b)->place.source;
    return first == second ? 0 : strcmp(first->path, second->path);
}

/* The offset from which the file has only zeros. */
static bool find_last_data(const struct source *file, uint64_t *end, struct error *error)
{
    static const char zeros[64 * KIB];
    char block[sizeof zeros];
    *end = file->size;
    for (size_t size = FEWEST_ZEROS; *end; size = sizeof block) {
        size = MIN(size, *end);
        if (!keep_going(error) || !source_read(file, *end - size, block, size, error))
            return false;
        if (memcmp(block, zeros, size) != 0) {
            while (!block[--size])
                --*end;
            break;
        }
        *end -= size;
    }
    return true;
}

/* Narrow numbers in a wide type leave up to half of their bytes zero. */
static bool has_values_before(const struct source *file, uint64_t end, bool *has_values,
                              struct error *error)
{
    char sample[SAMPLE_SIZE];
    if (!source_read_step(file, end - sizeof sample, sample, sizeof sample, error))
        return false;
    size_t used = 0;
    for (size_t i = 0; i < sizeof sample; i++)
        used += sample[i] != 0;
    *has_values = used > sizeof sample / 3;
    return true;
}

/* The bytes of the last axis, or of as many last axes as make a row that can be judged. */
static uint64_t size_of_row(struct placed matrix)
{
    struct shape shape = matrix.tensor->shape;
    uint64_t size = matrix.place.size / (uint64_t)shape.dims[0];
    for (int axis = 1; axis < shape.rank - 1 && size / (uint64_t)shape.dims[axis] >= SHORTEST_ROW;
         axis++)
        size /= (uint64_t)shape.dims[axis];
    return size;
}

/* Sound arrays have zeros too: whole tensors, the last rows, the last columns of each row, or the
 * padding of sequences that differ in length. */
static bool breaks_off(struct placed matrix, uint64_t end, bool *is_broken, struct error *error)
{
    struct region place = matrix.place;
    uint64_t row_size = size_of_row(matrix);
    if (row_size < SHORTEST_ROW || end <= place.offset + row_size ||
        end >= place.offset + place.size - row_size)
        return true;
    uint64_t within_row = (end - place.offset) % row_size;
    if (!within_row || within_row > row_size - SAMPLE_SIZE)
        return true;
    uint64_t rows_before = MIN((end - place.offset) / row_size, ROWS_SAMPLED);
    for (uint64_t i = 0; i < rows_before; i++) {
        bool is_full;
        if (!has_values_before(place.source, end - within_row - i * row_size, &is_full, error))
            return false;
        if (!is_full)
            return true;
    }
    return has_values_before(place.source, end, is_broken, error);
}

static bool check_file(const struct placed *matrices, size_t count, struct problems *problems,
                       struct error *error)
{
    const struct source *file = matrices->place.source;
    uint64_t end;
    if (!find_last_data(file, &end, error))
        return false;
    for (size_t i = 0; i < count && file->size - end >= FEWEST_ZEROS; i++) {
        bool is_broken = false;
        if (!breaks_off(matrices[i], end, &is_broken, error))
            return false;
        if (!is_broken)
            continue;
        problems_report(problems, SEVERITY_ERROR, problem_of_error(ERROR_DAMAGED), file->path,
                        "%s ends in %" PRIu64
                        " bytes of zeros that start within a row of %s, as when a download has "
                        "stopped; wait if it is being copied, or " COPY_AGAIN,
                        file->path, file->size - end, show(matrices[i].tensor->key).text);
        break;
    }
    return true;
}

bool check_tails(const struct model *model, struct problems *problems, struct error *error)
{
    /* A file in an archive is costly to read backwards. */
    if (store_is_archived(model->location.store, model->location.path))
        return true;
    AUTO(buffer_free) struct buffer list = {0};
    for (size_t i = 0; i < model->tensors.count; i++) {
        const struct tensor *tensor = &model->tensors.tensors[i];
        if (tensor->fault || tensor->shape.rank < 2 || !tensor->elements ||
            tensor_has_checksum(tensor))
            continue;
        struct placed matrix = {.tensor = tensor, .place = tensor_place(tensor)};
        uint64_t size = dtype_stored_size(tensor_dtype(tensor), tensor->elements);
        if (matrix.place.source && matrix.place.size == size)
            BUFFER_PUSH(&list, matrix);
    }
    struct placed *matrices = BUFFER_ITEMS(&list, struct placed);
    size_t count = BUFFER_COUNT(&list, struct placed);
    sort_items(matrices, count, sizeof *matrices, file_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && !file_order(&matrices[first], &matrices[past]))
            past++;
        /* A file that cannot be read has been reported. */
        if (!check_file(matrices + first, past - first, problems, error) &&
            !error_is_in_files_or_disk(error))
            return false;
    }
    return buffer_ok(&list, error);
}
