/* A table whose indexes are fixed once the input's shape is, as those of positions are. An exporter
 * then looks the rows up itself, and keeps only the result. */
#include "analysis/match/steps.h"

#include "analysis/match/compare/loss.h"
#include "analysis/match/settle.h"

#include <inttypes.h>

#define MOST_ROWS 65536
#define WIDEST_ROW 65536
#define MOST_SEGMENTS 4 /* rows in a table of which every position may take the same */

struct lookup {
    struct arena arena;
    struct weight *table;
    uint64_t row_count;
    uint64_t width;
    struct real *keys; /* the first element of each row */
    bool *is_taken;    /* by row */
    struct real *row;
    struct real *wanted;
    struct deviation deviation;
    bool is_in_order; /* each row is the first, or follows the one before */
    bool tells;       /* some row is more than one number over and over */
};

static bool has_row(struct lookup *lookup, uint64_t row)
{
    const struct workspace *work = lookup->table->work;
    struct deviation sum = {0};
    if (row >= lookup->row_count ||
        !reals_agree(work, LEEWAY_BOTH, lookup->keys[row], lookup->wanted[0]) ||
        !weight_read(lookup->table, row * lookup->width, lookup->width, lookup->row))
        return false;
    for (uint64_t i = 0; i < lookup->width; i++) {
        double value = lookup->row[i].value;
        double distance = distance_between(value, lookup->wanted[i].value);
        if (!reals_agree(work, LEEWAY_BOTH, lookup->row[i], lookup->wanted[i]))
            return false;
        struct deviation element = {.compared = 1,
                                    .largest = distance,
                                    .squared_error = distance * distance,
                                    .squared_size = value * value};
        deviation_add(&sum, element);
    }
    for (uint64_t i = 1; i < lookup->width; i++)
        lookup->tells |= lookup->wanted[i].value != lookup->wanted[0].value;
    deviation_add(&lookup->deviation, sum);
    lookup->is_taken[row] = true;
    return true;
}

/* Finds the row that is wanted, and moves `*next` past it. */
static bool find_row(struct lookup *lookup, uint64_t *next)
{
    if (has_row(lookup, *next)) {
        ++*next;
        return true;
    }
    if (has_row(lookup, 0)) {
        lookup->is_in_order &= *next > 1 || lookup->row_count <= MOST_SEGMENTS;
        *next = 1;
        return true;
    }
    lookup->is_in_order = false;
    for (uint64_t row = 0;
         row < lookup->row_count && workspace_spend(lookup->table->work, cost_of_skipping(row));
         row++) {
        *next = row + 1;
        if (has_row(lookup, row))
            return true;
    }
    return false;
}

/* The nth run of the host's elements along an axis with that stride. */
static bool read_wanted(struct lookup *lookup, struct weight *host, uint64_t stride, uint64_t n)
{
    uint64_t first = n / stride * stride * lookup->width + n % stride;
    if (stride == 1)
        return weight_read(host, first, lookup->width, lookup->wanted);
    for (uint64_t i = 0; i < lookup->width; i++)
        lookup->wanted[i] = weight_at(host, first + i * stride);
    return !host->fault;
}

static bool is_made_of_rows(struct lookup *lookup, struct weight *host, uint64_t stride)
{
    uint64_t next = 0;
    memset(lookup->is_taken, 0, lookup->row_count);
    lookup->deviation = (struct deviation){0};
    lookup->is_in_order = true;
    lookup->tells = false;
    for (uint64_t n = 0; n < host->elements / lookup->width; n++) {
        if (!workspace_spend(host->work, 1) || !read_wanted(lookup, host, stride, n))
            return false;
        if (!(lookup->wanted[0].value <= MASKED) && !find_row(lookup, &next))
            return false;
    }
    return lookup->tells || weight_is_constant(lookup->table);
}

static void settle_table(const struct lookup *lookup, struct weight *host)
{
    struct weight *table = lookup->table;
    uint64_t taken = 0;
    for (uint64_t row = 0; row < lookup->row_count; row++)
        taken += lookup->is_taken[row];
    struct finding finding = {
        .verdict = lookup->deviation.largest == 0 ? VERDICT_EXACT : VERDICT_ROUNDED,
        .how = HOW_CUT,
        .deviation = lookup->deviation,
        .reason = workspace_printf(table->work, "B keeps %" PRIu64 " of its %" PRIu64 " rows",
                                   taken, lookup->row_count),
        .loss = loss_of(&lookup->deviation, host, false),
        .question = lookup->is_in_order ? NULL : "B does not record which rows it took"};
    settle(table, finding, &host, 1);
    claim(host, finding, &table, 1);
}

/* A table that is still looked up has to be whole, or it has lost words. */
static bool may_be_looked_up_from(const struct weight *host, const struct weight *table)
{
    struct use use = host->hints.use;
    if (!weight_is_open(host) || !host->is_weight || use.kind == USE_UNUSED)
        return false;
    if (table->hints.site.holds_positions)
        return use.kind != USE_KERNEL;
    return !kind_is_matrix(use.kind) && (use.evidence == EVIDENCE_GRAPH ||
                                         (table->hints.use.kind == USE_TABLE && !use.evidence));
}

static bool try_host(struct lookup *lookup, struct weight *host)
{
    uint64_t stride = 1;
    for (int axis = host->rank; axis-- > 0; stride *= host->dims[axis]) {
        /* The whole table in another order is a mistake. */
        if (host->dims[axis] == lookup->width && is_made_of_rows(lookup, host, stride) &&
            (lookup->is_in_order || (host->hints.use.evidence == EVIDENCE_GRAPH &&
                                     host->elements != lookup->table->elements)))
            return true;
    }
    return false;
}

static void lookup_free(struct lookup *lookup)
{
    arena_free(&lookup->arena);
}

static bool lookup_prepare(struct lookup *lookup)
{
    struct error error;
    lookup->keys = ARENA_NEW(&lookup->arena, struct real, lookup->row_count, &error);
    lookup->is_taken = ARENA_NEW(&lookup->arena, bool, lookup->row_count, &error);
    lookup->row = ARENA_NEW(&lookup->arena, struct real, lookup->width, &error);
    lookup->wanted = ARENA_NEW(&lookup->arena, struct real, lookup->width, &error);
    if (!lookup->keys || !lookup->is_taken || !lookup->row || !lookup->wanted)
        return workspace_fail(lookup->table->work, &error);
    for (uint64_t row = 0; row < lookup->row_count; row++)
        lookup->keys[row] = weight_at(lookup->table, row * lookup->width);
    return true;
}

static void look_for_rows(struct weight *table, struct model_side *b)
{
    AUTO(lookup_free)
    struct lookup lookup = {.table = table, .row_count = table->dims[0], .width = table->dims[1]};
    for (size_t i = 0; i < b->count && workspace_spend(b->work, cost_of_skipping(i)); i++) {
        struct weight *host = &b->weights[i];
        if (host->elements % lookup.width || !may_be_looked_up_from(host, table))
            continue;
        if (!lookup.keys && !lookup_prepare(&lookup))
            return;
        if (try_host(&lookup, host)) {
            settle_table(&lookup, host);
            return;
        }
    }
}

void pair_cut_tables(struct model_side *a, struct model_side *b)
{
    for (struct weight *table = a->weights; table < a->weights + a->count; table++) {
        enum use_kind kind = table->hints.use.kind;
        if (weight_is_open(table) && !table->is_close && table->rank == 2 &&
            (!kind || kind == USE_TABLE) && table->dims[0] <= MOST_ROWS &&
            table->dims[1] <= WIDEST_ROW)
            look_for_rows(table, b);
    }
}
