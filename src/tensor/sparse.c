#include "tensor/sparse.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "tensor/inner.h"
#include "tensor/widen.h"

#define NO_INDEX UINT64_MAX
#define STEPS_BETWEEN_CHECKS 65536

struct sparse {
    struct span key;
    struct shape shape;
    const struct tensor *values;
    size_t level_count;
    struct sparse_level levels[];
};

/* Some neighbouring elements of an inner tensor. */
struct slice {
    uint64_t first;
    size_t count;
    char bytes[4 * KIB];
};

struct level_reader {
    uint64_t reach; /* the most that the levels below add to an element's number */
    struct slice indexes;
    struct slice segments;
};

/* The first failure sticks, and every number is 0 after it. */
struct walk {
    const struct sparse *sparse;
    enum verification verification;
    struct error *error;
    bool failed;
    uint64_t steps;
    uint64_t first; /* of the wanted elements */
    uint64_t end;
    char *out;
    struct slice values;
    struct level_reader levels[];
};

static struct walk *walk_new(const struct sparse *sparse, enum verification verification,
                             struct error *error)
{
    struct walk *walk = calloc(1, sizeof *walk + sparse->level_count * sizeof *walk->levels);
    if (!walk) {
        (void)fail_memory(error);
        return NULL;
    }
    walk->sparse = sparse;
    walk->verification = verification;
    walk->error = error;
    for (size_t i = sparse->level_count; i-- > 1;)
        walk->levels[i - 1].reach =
            walk->levels[i].reach + (sparse->levels[i].extent - 1) * sparse->levels[i].stride;
    return walk;
}

static bool walk_goes_on(struct walk *walk)
{
    if (++walk->steps % STEPS_BETWEEN_CHECKS == 0 && !walk->failed)
        walk->failed = !keep_going(walk->error);
    return !walk->failed;
}

static bool walk_damaged(struct walk *walk)
{
    if (!walk->failed)
        error_set(
            walk->error, ERROR_DAMAGED,
            "%s: the indexes of sparse tensor %s do not fit its shape and values; " COPY_AGAIN,
            walk->sparse->values->set->path, show(walk->sparse->key).text);
    walk->failed = true;
    return false;
}

static const char *element_at(struct walk *walk, const struct tensor *inner, struct slice *slice,
                              uint64_t element)
{
    static const char zero[LARGEST_ELEMENT];
    if (element - slice->first >= slice->count) {
        if (walk->failed || (element >= inner->elements && !walk_damaged(walk)))
            return zero;
        size_t most = sizeof slice->bytes / inner->element_size;
        slice->first = element - element % most;
        slice->count = MIN(most, inner->elements - slice->first);
        walk->failed = !tensor_read_elements(inner, slice->first, slice->count, slice->bytes,
                                             walk->verification, walk->error);
    }
    return walk->failed ? zero : slice->bytes + (element - slice->first) * inner->element_size;
}

/* A negative one comes out too large for any use. */
static uint64_t number_at(struct walk *walk, const struct tensor *inner, struct slice *slice,
                          uint64_t element)
{
    return (uint64_t)widen_integer(tensor_dtype(inner), element_at(walk, inner, slice, element));
}

static uint64_t index_count(const struct sparse *sparse, const struct sparse_level *level)
{
    return level->indexes->elements / (level->has_coordinates ? (uint64_t)sparse->shape.rank : 1);
}

static uint64_t index_at(struct walk *walk, size_t depth, uint64_t position)
{
    const struct sparse_level *level = &walk->sparse->levels[depth];
    struct slice *slice = &walk->levels[depth].indexes;
    struct shape shape = walk->sparse->shape;
    uint64_t index = 0;
    if (!level->has_coordinates)
        return number_at(walk, level->indexes, slice, position);
    position *= (uint64_t)shape.rank;
    for (int axis = 0; axis < shape.rank; axis++) {
        uint64_t coordinate = number_at(walk, level->indexes, slice, position++);
        if (coordinate >= (uint64_t)shape.dims[axis])
            return NO_INDEX;
        index = index * (uint64_t)shape.dims[axis] + coordinate;
    }
    return index;
}

static uint64_t segment_start(struct walk *walk, size_t depth, uint64_t parent)
{
    const struct sparse_level *level = &walk->sparse->levels[depth];
    if (!level->segments)
        return parent ? index_count(walk->sparse, level) : 0;
    return number_at(walk, level->segments, &walk->levels[depth].segments, parent);
}

/* The segments must tile the indexes, which must ascend within each. */
static bool check_level(struct walk *walk, size_t depth, uint64_t parents)
{
    const struct sparse_level *level = &walk->sparse->levels[depth];
    uint64_t position = 0;
    if ((level->segments ? level->segments->elements - 1 : 1) != parents ||
        segment_start(walk, depth, 0) != 0)
        return walk_damaged(walk);
    for (uint64_t parent = 0; parent < parents && walk_goes_on(walk); parent++) {
        uint64_t end = segment_start(walk, depth, parent + 1);
        if (end < position || end > index_count(walk->sparse, level))
            return walk_damaged(walk);
        for (uint64_t least = 0; position < end && walk_goes_on(walk); position++) {
            uint64_t index = index_at(walk, depth, position);
            if (index < least || index >= level->extent)
                return walk_damaged(walk);
            least = index + 1;
        }
    }
    return position == index_count(walk->sparse, level) ? !walk->failed : walk_damaged(walk);
}

static void *check_indexes(const void *subject, struct arena *arena, struct error *error)
{
    const struct sparse *sparse = subject;
    AUTO(free_pointer)
    struct walk *walk = walk_new(sparse, sparse->values->set->verification, error);
    uint64_t nodes = 1;
    if (!walk)
        return NULL;
    for (size_t depth = 0; depth < sparse->level_count; depth++) {
        const struct sparse_level *level = &sparse->levels[depth];
        if (level->indexes && !check_level(walk, depth, nodes))
            return NULL;
        nodes = level->indexes ? index_count(sparse, level) : nodes * level->extent;
    }
    return nodes == sparse->values->elements || walk_damaged(walk) ? (void *)sparse : NULL;
}

/* The position of the first index in [low, high) that is not below the wanted one. */
static uint64_t find_index(struct walk *walk, size_t depth, uint64_t low, uint64_t high,
                           uint64_t wanted)
{
    while (wanted && low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (index_at(walk, depth, middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Copies out the wanted values below a node, of which `element` is the first that could be. */
static void descend(struct walk *walk, size_t depth, uint64_t node, uint64_t element)
{
    const struct sparse *sparse = walk->sparse;
    if (depth == sparse->level_count) {
        size_t size = sparse->values->element_size;
        if (element >= walk->first && element < walk->end)
            memcpy(walk->out + (element - walk->first) * size,
                   element_at(walk, sparse->values, &walk->values, node), size);
        return;
    }
    const struct sparse_level *level = &sparse->levels[depth];
    uint64_t last = element + walk->levels[depth].reach;
    uint64_t low = last < walk->first ? divide_up(walk->first - last, level->stride) : 0;
    uint64_t high = MIN(divide_up(walk->end - element, level->stride), level->extent);
    if (!level->indexes) {
        for (uint64_t index = low; index < high && walk_goes_on(walk); index++)
            descend(walk, depth + 1, node * level->extent + index, element + index * level->stride);
        return;
    }
    uint64_t start = segment_start(walk, depth, node);
    uint64_t end = segment_start(walk, depth, node + 1);
    for (uint64_t at = find_index(walk, depth, start, end, low); at < end; at++) {
        uint64_t index = index_at(walk, depth, at);
        if (index >= high || !walk_goes_on(walk))
            break;
        descend(walk, depth + 1, at, element + index * level->stride);
    }
}

static bool read_sparse(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                        enum verification verification, struct error *error)
{
    if (!memo_get(tensor->set->memo, check_indexes, tensor->stored, error))
        return false;
    AUTO(free_pointer) struct walk *walk = walk_new(tensor->stored, verification, error);
    if (!walk)
        return false;
    walk->first = first;
    walk->end = first + count;
    walk->out = memset(out, 0, count * tensor->element_size);
    descend(walk, 0, 0, 0);
    return !walk->failed;
}

/* Its zeros, however many, need no reading. */
static bool verify_sparse(const struct tensor *tensor, atomic_uint_least64_t *progress,
                          struct error *error)
{
    const struct sparse *sparse = tensor->stored;
    return memo_get(tensor->set->memo, check_indexes, sparse, error) &&
           tensor_verify(sparse->values, progress, error);
}

static struct region place_of_values(const struct tensor *tensor)
{
    return tensor_place(((const struct sparse *)tensor->stored)->values);
}

static const struct fault *fault_of(const struct tensor *inner)
{
    return inner ? inner->fault : NULL;
}

bool store_sparsely(struct tensor_list *list, struct tensor *tensor, const struct tensor *values,
                    const struct sparse_level *levels, size_t level_count, struct error *error)
{
    static const struct storage storage = {
        .read = read_sparse, .verify = verify_sparse, .place = place_of_values};
    struct sparse *sparse =
        arena_array(list->arena, 1, sizeof *sparse + level_count * sizeof *levels, error);
    if (!sparse)
        return false;
    *sparse = (struct sparse){tensor->key, tensor->shape, values, level_count};
    tensor->fault = tensor->fault ?: values->fault;
    for (size_t i = 0; i < level_count; i++) {
        sparse->levels[i] = levels[i];
        tensor->fault = tensor->fault ?: fault_of(levels[i].indexes) ?: fault_of(levels[i].segments);
    }
    tensor->storage = &storage;
    tensor->stored = sparse;
    return true;
}
