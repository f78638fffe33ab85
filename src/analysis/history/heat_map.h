/* Weights against steps, in no more rows and columns than a page shows. A cell that stands for
 * several takes the highest level among them, so that no NaN and no jump is averaged away. */
#pragma once

#include "analysis/history/checkpoint.h"

#define HEAT_MAP_COLUMNS 250
#define HEAT_MAP_ROWS 100

#define LEVELS_PER_DECADE 8
#define LEAST_DECADE (-12)
#define DECADES 24

enum level {
    LEVEL_ABSENT,
    LEVEL_FIRST, /* there is nothing to compare it with */
    LEVEL_SAME,
    LEVEL_FROM_ZERO, /* it has changed, but has no drift */
    LEVEL_DRIFT,     /* and upwards, on a logarithmic scale */
    LEVEL_INF = LEVEL_DRIFT + DECADES * LEVELS_PER_DECADE,
    LEVEL_NAN,
};

uint8_t level_of(const struct weight_state *weight);

/* Each column holds as many checkpoints, except perhaps the last. */
static inline size_t checkpoints_per_column(size_t checkpoints)
{
    return MAX(divide_up(checkpoints, HEAT_MAP_COLUMNS), 1);
}

static inline size_t heat_map_column(size_t checkpoints, size_t checkpoint)
{
    return checkpoint / checkpoints_per_column(checkpoints);
}

static inline size_t heat_map_columns(size_t checkpoints)
{
    return divide_up(checkpoints, checkpoints_per_column(checkpoints));
}

struct heat_line {
    struct span name; /* ends in a NUL */
    const uint8_t *levels;
};

/* One weight; or all from `scope` + `first` to `scope` + `last`, which name weights or scopes. */
struct heat_row {
    struct span scope;
    struct span first;
    struct span last;
    bool is_whole_scope;
    const struct heat_line *lines;
    size_t line_count;
    uint8_t *levels;
};

struct heat_map {
    struct heat_row *rows; /* by name, with numbers in order of value */
    size_t row_count;
    size_t columns;
};

/* The lines are in the order of strverscmp, and the map goes on using them. */
bool heat_map_build(struct heat_map *map, const struct heat_line *lines, size_t count,
                    size_t columns, struct arena *arena, struct error *error);

/* The row that shows a weight. */
size_t heat_map_row(const struct heat_map *map, struct span name);
