#include "analysis/history/heat_map.h"

#include <math.h>

uint8_t level_of(const struct weight_state *weight)
{
    if (weight->nan || weight->inf)
        return weight->nan ? LEVEL_NAN : LEVEL_INF;
    if (!weight->is_compared)
        return LEVEL_FIRST;
    if (weight->is_same || weight->drift == 0)
        return LEVEL_SAME;
    if (!isfinite(weight->drift))
        return LEVEL_FROM_ZERO;
    double level = LEVEL_DRIFT + floor((log10(weight->drift) - LEAST_DECADE) * LEVELS_PER_DECADE);
    return (uint8_t)MAX(MIN(level, LEVEL_INF - 1), LEVEL_DRIFT);
}

/* The scope that holds both, with its final separator. */
static struct span shared_scope(struct span a, struct span b)
{
    size_t size = 0;
    for (size_t i = 0; i < MIN(a.size, b.size) && a.data[i] == b.data[i]; i++)
        size = ends_scope(a.data[i]) ? i + 1 : size;
    return span_head(a, size);
}

static uint16_t shared_depth(struct span a, struct span b)
{
    struct span scope = shared_scope(a, b);
    uint16_t depth = 0;
    for (size_t i = 0; i < scope.size; i++)
        depth += ends_scope(scope.data[i]);
    return depth;
}

/* Rows follow the model's scopes. One starts wherever a name parts from the one before it above
 * some depth, and at every `stride`th parting at that depth. */
struct cutter {
    const uint16_t *partings; /* by line: the depth that it shares with the one before */
    size_t count;
    size_t depth;
    size_t stride;
};

static size_t end_of_row(const struct cutter *cutter, size_t start)
{
    size_t end = start + 1;
    for (size_t passed = 0; end < cutter->count && cutter->partings[end] >= cutter->depth; end++)
        if (cutter->partings[end] == cutter->depth && ++passed == cutter->stride)
            break;
    return end;
}

static bool rows_fit(const struct cutter *cutter)
{
    size_t start = 0;
    for (size_t row = 0; row < HEAT_MAP_ROWS && start < cutter->count; row++)
        start = end_of_row(cutter, start);
    return start >= cutter->count;
}

/* Goes down while whole scopes fit, and then joins as few neighbours as it must. */
static void choose_cuts(struct cutter *cutter)
{
    size_t deepest = 0;
    for (size_t i = 0; i < cutter->count; i++)
        deepest = MAX(deepest, cutter->partings[i]);
    while (cutter->depth < deepest && rows_fit(cutter))
        cutter->depth++;
    while (!rows_fit(cutter))
        cutter->stride += 1 + cutter->stride / 16;
}

static struct span part_below(struct span name, struct span scope)
{
    size_t end = scope.size;
    while (end < name.size && !ends_scope(name.data[end]))
        end++;
    return span_from(span_head(name, end), scope.size);
}

static bool fill_row(struct heat_row *row, const struct heat_line *lines, size_t count,
                     size_t columns, struct arena *arena, struct error *error)
{
    struct span first = lines[0].name;
    struct span last = lines[count - 1].name;
    struct span scope = shared_scope(first, last);
    *row = (struct heat_row){scope,
                             part_below(first, scope),
                             part_below(last, scope),
                             false,
                             lines,
                             count,
                             ARENA_NEW(arena, uint8_t, columns, error)};
    for (size_t i = 0; row->levels && i < count; i++)
        for (size_t column = 0; column < columns; column++)
            row->levels[column] = MAX(row->levels[column], lines[i].levels[column]);
    return row->levels;
}

bool heat_map_build(struct heat_map *map, const struct heat_line *lines, size_t count,
                    size_t columns, struct arena *arena, struct error *error)
{
    uint16_t *partings = ARENA_NEW(arena, uint16_t, count, error);
    *map = (struct heat_map){ARENA_NEW(arena, struct heat_row, HEAT_MAP_ROWS, error), 0, columns};
    if (!partings || !map->rows)
        return false;
    for (size_t i = 1; i < count; i++)
        partings[i] = shared_depth(lines[i - 1].name, lines[i].name);
    struct cutter cutter = {partings, count, .stride = 1};
    choose_cuts(&cutter);
    for (size_t start = 0, end; start < count; start = end) {
        end = end_of_row(&cutter, start);
        struct heat_row *row = &map->rows[map->row_count++];
        if (!fill_row(row, lines + start, end - start, columns, arena, error))
            return false;
        uint16_t depth = shared_depth(lines[start].name, lines[end - 1].name);
        row->is_whole_scope = partings[start] < depth && (end == count || partings[end] < depth);
    }
    return true;
}

size_t heat_map_row(const struct heat_map *map, struct span name)
{
    size_t row = 0;
    while (row + 1 < map->row_count &&
           strverscmp(map->rows[row + 1].lines->name.data, name.data) <= 0)
        row++;
    return row;
}
