#include "base/memo.h"

#include "base/interrupt.h"
#include "base/thread.h"

struct memo_cell {
    struct memo_cell *next;
    memo_builder *build;
    const void *subject;
    bool building;
    void *result;
    const struct fault *fault;
    struct arena arena;
};

static struct memo_cell **bucket_of(const struct memo *memo, memo_builder *build,
                                    const void *subject)
{
    uint64_t hash = ((uintptr_t)subject ^ (uintptr_t)build << 20) * 0x9E3779B97F4A7C15;
    return &memo->buckets[(hash >> 32) & (memo->bucket_count - 1)];
}

static void insert(struct memo *memo, struct memo_cell *cell)
{
    struct memo_cell **bucket = bucket_of(memo, cell->build, cell->subject);
    cell->next = *bucket;
    *bucket = cell;
}

static bool grow(struct memo *memo)
{
    struct memo_cell **old = memo->buckets;
    size_t old_count = memo->bucket_count;
    size_t count = MAX(old_count * 2, 32);
    struct memo_cell **buckets = calloc(count, sizeof(struct memo_cell *));
    if (!buckets)
        return false;
    memo->buckets = buckets;
    memo->bucket_count = count;
    for (size_t i = 0; old && i < old_count; i++) {
        for (struct memo_cell *cell = old[i], *next; cell; cell = next) {
            next = cell->next;
            insert(memo, cell);
        }
    }
    free(old);
    return true;
}

static struct memo_cell *find_or_add(struct memo *memo, memo_builder *build, const void *subject)
{
    struct memo_cell *cell = memo->buckets ? *bucket_of(memo, build, subject) : NULL;
    while (cell && (cell->build != build || cell->subject != subject))
        cell = cell->next;
    if (cell)
        return cell;
    if (memo->cell_count == memo->bucket_count && !grow(memo))
        return NULL;
    cell = malloc(sizeof *cell);
    if (cell) {
        *cell = (struct memo_cell){.build = build, .subject = subject};
        insert(memo, cell);
        memo->cell_count++;
    }
    return cell;
}

/* Called with the lock held, which it drops meanwhile. */
static void build_cell(struct memo *memo, struct memo_cell *cell, struct error *error)
{
    cell->building = true;
    pthread_mutex_unlock(&memo->lock);
    const struct fault *fault = NULL;
    void *result = cell->build(cell->subject, &cell->arena, error);
    if (!result) {
        arena_free(&cell->arena);
        fault = error_may_heal(error) ? NULL : arena_fault(&cell->arena, error);
    }
    pthread_mutex_lock(&memo->lock);
    cell->building = false;
    cell->result = result;
    cell->fault = fault;
    pthread_cond_broadcast(&memo->finished);
}

void *memo_get(struct memo *memo, memo_builder *build, const void *subject, struct error *error)
{
    HOLD(&memo->lock);
    struct memo_cell *cell = find_or_add(memo, build, subject);
    if (!cell) {
        (void)fail_memory(error);
        return NULL;
    }
    while (cell->building) {
        if (!keep_going(error))
            return NULL;
        condition_wait_for(&memo->finished, &memo->lock, 0.1);
    }
    if (cell->fault)
        (void)fail_with(error, cell->fault);
    else if (!cell->result)
        build_cell(memo, cell, error);
    return cell->result;
}

void memo_free(struct memo *memo)
{
    for (size_t i = 0; i < memo->bucket_count; i++) {
        for (struct memo_cell *cell = memo->buckets[i], *next; cell; cell = next) {
            next = cell->next;
            arena_free(&cell->arena);
            free(cell);
        }
    }
    free(memo->buckets);
    pthread_mutex_destroy(&memo->lock);
    pthread_cond_destroy(&memo->finished);
}
