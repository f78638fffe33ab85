/* The lattice is cut into blocks that fit the processor's cache. Each is read in the order of the
 * source, and then copied out in the order of the result. */
#include "tensor/gather.h"

#include "base/interrupt.h"

#define BLOCK_BYTES (256 * KIB)
#define WINDOW_BYTES (256 * KIB)
#define CHEAP_GAP (4 * KIB) /* reading this much costs about what a system call does */
#define CACHE_LINE 64
#define LONG_RUN (1 * KIB)

/* An axis along which elements are copied, with its strides in bytes on both sides. */
struct move {
    uint64_t length;
    uint64_t from;
    uint64_t to;
};

struct gathering {
    const struct source *source;
    size_t element_size;
    int rank;
    struct move moves[MOST_AXES]; /* from the source to the result, for the current block */
    int order[MOST_AXES];         /* of the axes, by falling stride in the source */
    struct buffer block;
    struct buffer window;
    struct error *error;
};

static inline void copy_line(struct move move, size_t size, const char *from, char *to)
{
    for (uint64_t i = 0; i < move.length; i++)
        memcpy(to + i * move.to, from + i * move.from, size);
}

typedef uint32_t quad __attribute__((vector_size(16)));

/* Four rows of four items become four columns. */
static inline void transpose_square(const char *from, uint64_t from_stride, char *to,
                                    uint64_t to_stride)
{
    quad rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        memcpy(&rows[i], from + i * from_stride, sizeof(quad));
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++) {
        quad column = {rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
        memcpy(to + i * to_stride, &column, sizeof column);
    }
}

static bool is_made_of_squares(const struct move moves[2], size_t size)
{
    return size == sizeof(uint32_t) && moves[0].from == size && moves[1].to == size &&
           moves[0].length % 4 == 0 && moves[1].length % 4 == 0;
}

static void transpose_squares(struct move down, struct move across, const char *from, char *to)
{
    for (uint64_t i = 0; i < down.length; i += 4)
        for (uint64_t j = 0; j < across.length; j += 4)
            transpose_square(from + i * down.from + j * across.from, across.from,
                             to + i * down.to + j * across.to, down.to);
}

/* Each item is `size` bytes. */
static void copy_items(const struct move *moves, int rank, size_t size, const char *from, char *to)
{
    if (!rank) {
        memcpy(to, from, size);
    } else if (rank == 2 && is_made_of_squares(moves, size)) {
        transpose_squares(moves[0], moves[1], from, to);
    } else if (rank > 1) {
        for (uint64_t i = 0; i < moves->length; i++)
            copy_items(moves + 1, rank - 1, size, from + i * moves->from, to + i * moves->to);
    } else if (moves->from == size && moves->to == size) {
        memcpy(to, from, moves->length * size);
    } else if (size == 4) { /* with a constant size, memcpy is one instruction */
        copy_line(*moves, 4, from, to);
    } else if (size == 2) {
        copy_line(*moves, 2, from, to);
    } else if (size == 1) {
        copy_line(*moves, 1, from, to);
    } else if (size == 8) {
        copy_line(*moves, 8, from, to);
    } else {
        copy_line(*moves, size, from, to);
    }
}

/* From the first byte that the moves take to the last. */
static uint64_t extent_of(const struct move *moves, int rank, size_t size)
{
    uint64_t extent = size;
    for (int axis = 0; axis < rank; axis++)
        extent += (moves[axis].length - 1) * moves[axis].from;
    return extent;
}

/* Items that lie close together are picked from one read. */
static bool read_items(struct gathering *gathering, struct move *moves, int rank, size_t size,
                       uint64_t offset, char *to)
{
    if (!rank)
        return source_read(gathering->source, offset, to, size, gathering->error);
    struct move whole = *moves;
    uint64_t inner = extent_of(moves + 1, rank - 1, size);
    bool is_close = inner <= WINDOW_BYTES && whole.from <= inner + CHEAP_GAP;
    uint64_t step = is_close ? 1 + (WINDOW_BYTES - inner) / whole.from : 1;
    for (uint64_t i = 0; i < whole.length; i += step) {
        uint64_t start = offset + i * whole.from;
        if (!is_close) {
            if (!read_items(gathering, moves + 1, rank - 1, size, start, to + i * whole.to))
                return false;
            continue;
        }
        moves->length = MIN(step, whole.length - i);
        size_t extent = extent_of(moves, rank, size);
        char *window = buffer_room(&gathering->window, extent);
        if (!buffer_ok(&gathering->window, gathering->error) ||
            !source_read(gathering->source, start, window, extent, gathering->error))
            return false;
        copy_items(moves, rank, size, window, to + i * whole.to);
    }
    *moves = whole;
    return true;
}

static bool gather_block(struct gathering *gathering, uint64_t offset, char *out)
{
    struct move reads[MOST_AXES] = {0};  /* from the source to the block, filled from the end */
    struct move copies[MOST_AXES] = {0}; /* from the block to the result */
    int first = MOST_AXES;
    size_t run = gathering->element_size; /* bytes that lie together on both sides of a read */
    size_t block_size = run;
    for (int i = gathering->rank; i--;) {
        int axis = gathering->order[i];
        struct move move = copies[axis] = gathering->moves[axis];
        if (move.length == 1 || !move.from)
            continue;
        bool extends_run = first == MOST_AXES && move.from == run && run < LONG_RUN;
        /* Strides that are a power of two would have the copy use one set of the cache. */
        if (!extends_run && block_size % LONG_RUN == 0)
            block_size += CACHE_LINE;
        if (extends_run)
            run *= move.length;
        else
            reads[--first] = (struct move){move.length, move.from, block_size};
        copies[axis].from = block_size;
        block_size *= move.length;
    }
    char *block = buffer_room(&gathering->block, block_size);
    if (!buffer_ok(&gathering->block, gathering->error) || !keep_going(gathering->error) ||
        !read_items(gathering, reads + first, MOST_AXES - first, run, offset, block))
        return false;
    copy_items(copies, gathering->rank, gathering->element_size, block, out);
    return true;
}

/* Cutting the axis that is outermost in the source keeps reads long. */
static struct move *outermost_move(struct gathering *gathering)
{
    int place = 0;
    while (place + 1 < gathering->rank && gathering->moves[gathering->order[place]].length == 1)
        place++;
    return &gathering->moves[gathering->order[place]];
}

static bool gather_blocks(struct gathering *gathering, uint64_t size, uint64_t offset, char *out)
{
    if (size <= BLOCK_BYTES)
        return gather_block(gathering, offset, out);
    struct move *move = outermost_move(gathering);
    uint64_t length = move->length;
    uint64_t half = move->length = length / 2;
    if (!gather_blocks(gathering, size / length * half, offset, out))
        return false;
    move->length = length - half;
    if (!gather_blocks(gathering, size / length * (length - half), offset + half * move->from,
                       out + half * move->to))
        return false;
    move->length = length;
    return true;
}

static int by_falling_stride(const void *a, const void *b, void *context)
{
    const struct move *moves = context;
    return ORDER(moves[*(const int *)b].from, moves[*(const int *)a].from);
}

bool gather(struct lattice lattice, unsigned share, unsigned shares, char *out, struct error *error)
{
    struct gathering gathering = {lattice.source, lattice.element_size, lattice.rank,
                                  .error = error};
    uint64_t size = lattice.element_size;
    for (int axis = lattice.rank; axis--;) {
        struct axis along = lattice.axes[axis];
        gathering.moves[axis] = (struct move){along.length, along.stride, size};
        gathering.order[axis] = axis;
        size *= along.length;
    }
    qsort_r(gathering.order, (size_t)lattice.rank, sizeof(int), by_falling_stride, gathering.moves);
    struct move *cut = outermost_move(&gathering);
    uint64_t step_size = size / cut->length;
    uint64_t first = cut->length * share / shares;
    cut->length = cut->length * (share + 1) / shares - first;
    bool gathered =
        !cut->length || gather_blocks(&gathering, step_size * cut->length,
                                      lattice.offset + first * cut->from, out + first * cut->to);
    buffer_free(&gathering.block);
    buffer_free(&gathering.window);
    return gathered;
}
