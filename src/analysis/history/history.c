#include "analysis/history/history.h"

#include "analysis/history/movement.h"
#include "base/interrupt.h"

#include <math.h>

/* With more than this, fewer checkpoints are open at a time; but never fewer than two. */
#define MOST_OPEN_TENSORS 200000

/* The checkpoints that are open. The first may be the last of the batch before. */
struct batch {
    struct history *history;
    const struct history_observer *observer;
    struct open_checkpoint *open[MOST_OPEN_CHECKPOINTS];
    size_t count;
    size_t next;     /* the member to open */
    size_t previous; /* the member that was measured last */
};

static void batch_free(struct batch *batch)
{
    while (batch->count)
        checkpoint_close(batch->open[--batch->count]);
}

void history_free(struct history *history)
{
    buffer_free(&history->storage);
    arena_free(&history->arena);
}

static bool skip(struct batch *batch, size_t number, const char *failure, struct error *error)
{
    struct run *run = batch->history->run;
    struct run_member *member = &run->members[number];
    if (!(member->failure = arena_copy(&run->arena, span_of(failure), error)))
        return false;
    batch->observer->skipped(batch->observer->context, member);
    return true;
}

static bool is_full(const struct batch *batch)
{
    size_t tensors = 0;
    for (size_t i = 0; i < batch->count; i++)
        tensors += batch->open[i]->model->tensors.count;
    return batch->count == MOST_OPEN_CHECKPOINTS ||
           (batch->count > 1 && tensors > MOST_OPEN_TENSORS);
}

static bool open_next(struct batch *batch, struct error *error)
{
    const struct run *run = batch->history->run;
    size_t number = batch->next++;
    const struct run_member *member = &run->members[number];
    if (member->failure)
        return skip(batch, number, member->failure, error);
    struct model *model = model_open(&member->location, &batch->history->options, error);
    struct open_checkpoint *checkpoint = model ? checkpoint_list(model, error) : NULL;
    if (!checkpoint)
        return error_is_in_files_or_disk(error) && skip(batch, number, error->message, error);
    checkpoint->number = number;
    batch->open[batch->count++] = checkpoint;
    batch->observer->progress->total = checkpoint->bytes * run->count;
    return true;
}

/* Measures the batch again if any checkpoint fails, since the next was compared with it. */
static bool measure_batch(struct batch *batch, struct error *error)
{
    struct work_done *progress = batch->observer->progress;
    uint64_t done = progress->done;
    for (size_t before = 0; before != batch->count;) {
        progress->done = done;
        if (!measure_movement(batch->open, batch->count, &progress->done, error))
            return false;
        bool noted = true;
        before = batch->count;
        batch->count = 0;
        for (size_t i = 0; i < before; i++) {
            struct open_checkpoint *checkpoint = batch->open[i];
            if (!checkpoint->has_failed) {
                batch->open[batch->count++] = checkpoint;
                continue;
            }
            noted = noted && skip(batch, checkpoint->number, checkpoint->failure.message, error);
            checkpoint_close(checkpoint);
        }
        if (!noted)
            return false;
    }
    return true;
}

static struct weight_history *find_weight(const struct history *history, struct span name)
{
    return span_search(name, history->storage.data, history->weight_count,
                       sizeof(struct weight_history));
}

static bool add_new_weights(struct history *history, const struct open_checkpoint *checkpoint,
                            struct error *error)
{
    for (size_t i = 0; i < checkpoint->count; i++) {
        struct weight_history weight = {checkpoint->weights[i].name, .not_finite_at = NEVER};
        if (find_weight(history, weight.name))
            continue;
        if (!arena_keep(&history->arena, &weight.name, error) ||
            !(weight.levels = ARENA_NEW(&history->arena, uint8_t, history->columns, error)))
            return false;
        BUFFER_PUSH(&history->storage, weight);
    }
    history->weights = BUFFER_ITEMS(&history->storage, struct weight_history);
    history->weight_count = BUFFER_COUNT(&history->storage, struct weight_history);
    sort_items(history->weights, history->weight_count, sizeof *history->weights, span_order);
    return buffer_ok(&history->storage, error);
}

static void note_weight(struct batch *batch, size_t number, const struct weight_state *state)
{
    struct history *history = batch->history;
    struct weight_history *weight = find_weight(history, state->name);
    weight->times_compared += state->is_compared;
    weight->times_same += state->is_same;
    if ((state->nan || state->inf) && weight->not_finite_at == NEVER) {
        weight->not_finite_at = number;
        weight->nan = state->nan;
        weight->inf = state->inf;
        history->not_finite_at = MIN(history->not_finite_at, number);
    }
    if (isfinite(state->drift) && state->drift > weight->largest_drift) {
        weight->largest_drift = state->drift;
        weight->drift_from = batch->previous;
        weight->drift_to = number;
    }
    if (history->columns) {
        uint8_t *level = &weight->levels[heat_map_column(history->run->count, number)];
        *level = MAX(*level, level_of(state));
    }
}

static bool note_checkpoint(struct batch *batch, struct open_checkpoint *checkpoint,
                            struct error *error)
{
    struct history *history = batch->history;
    const struct history_observer *observer = batch->observer;
    const struct fault *unsupported = history->left_out ? NULL : checkpoint->unsupported;
    if (!add_new_weights(history, checkpoint, error) ||
        (unsupported &&
         !(history->left_out = arena_copy(&history->arena, span_of(unsupported->message), error))))
        return false;
    for (size_t i = 0; i < checkpoint->count; i++)
        note_weight(batch, checkpoint->number, &checkpoint->weights[i]);
    checkpoint->is_measured = true;
    batch->previous = checkpoint->number;
    history->measured++;
    return observer->measured(observer->context, &history->run->members[checkpoint->number],
                              checkpoint, error);
}

static int version_order(const void *a, const void *b)
{
    return strverscmp(((const struct weight_history *)a)->name.data,
                      ((const struct weight_history *)b)->name.data);
}

bool history_read(struct history *history, const struct history_observer *observer,
                  struct error *error)
{
    AUTO(batch_free) struct batch batch = {history, observer};
    history->not_finite_at = NEVER;
    while (batch.next < history->run->count) {
        while (batch.next < history->run->count && !is_full(&batch))
            if (!keep_going(error) || !open_next(&batch, error))
                return false;
        if (!measure_batch(&batch, error))
            return false;
        for (size_t i = 0; i < batch.count; i++)
            if (!batch.open[i]->is_measured && !note_checkpoint(&batch, batch.open[i], error))
                return false;
        if (batch.count) {
            struct open_checkpoint *last = batch.open[--batch.count];
            batch_free(&batch);
            batch.open[batch.count++] = last;
        }
    }
    sort_items(history->weights, history->weight_count, sizeof *history->weights, version_order);
    return true;
}

size_t largest_drifts(const struct history *history, const struct weight_history **out, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < history->weight_count; i++) {
        const struct weight_history *weight = &history->weights[i];
        size_t at = count;
        for (; at > 0 && weight->largest_drift > out[at - 1]->largest_drift; at--)
            if (at < most)
                out[at] = out[at - 1];
        if (at < most && weight->largest_drift > 0) {
            out[at] = weight;
            count = MIN(count + 1, most);
        }
    }
    return count;
}

bool history_heat_map(const struct history *history, struct heat_map *map, struct arena *arena,
                      struct error *error)
{
    struct heat_line *lines = ARENA_NEW(arena, struct heat_line, history->weight_count, error);
    for (size_t i = 0; lines && i < history->weight_count; i++)
        lines[i] = (struct heat_line){history->weights[i].name, history->weights[i].levels};
    return lines &&
           heat_map_build(map, lines, history->weight_count, history->columns, arena, error);
}
