#include "base/interrupt.h"
#include "base/thread.h"
#include "io/block_cache.h"

#include "support/check.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

#define THREADS 8

/* A block holds only its owner and number. The cache counts it at the size that the owner states.
 */
struct owner {
    struct block_group *group;
    struct working_set working_set;
    size_t block_size;
    atomic_size_t fills;
    atomic_int failures_left;
    struct owner *inner; /* whose block of the same number a fill needs */
    sem_t *gate;         /* that a fill waits for */
};

struct content {
    const struct owner *owner;
    uint64_t number;
};

static struct block_group group;
static struct block_group other_group;

static bool read_block(struct owner *owner, uint64_t number);

static bool fill(void *context, struct block *block, struct error *error)
{
    struct owner *owner = context;
    owner->fills++;
    if (owner->gate)
        sem_wait(owner->gate);
    struct content content = {.owner = owner, .number = block->number};
    BUFFER_PUSH(&block->bytes, content);
    if (owner->failures_left-- > 0 || (owner->inner && !read_block(owner->inner, block->number))) {
        error_set(error, ERROR_IO, "no luck");
        return false;
    }
    return true;
}

static struct block_request request_for(struct owner *owner, uint64_t number)
{
    return (struct block_request){.group = owner->group,
                                  .working_set = owner->working_set,
                                  .owner = owner,
                                  .number = number,
                                  .size = owner->block_size};
}

static struct block *get(struct owner *owner, uint64_t number)
{
    struct block_request request = request_for(owner, number);
    return block_get(&request, fill, owner, &(struct error){0});
}

static bool holds(const struct block *block, const struct owner *owner, uint64_t number)
{
    if (!block || block->bytes.size != sizeof(struct content))
        return false;
    const struct content *content = BUFFER_ITEMS(&block->bytes, struct content);
    return content->owner == owner && content->number == number;
}

static bool read_block(struct owner *owner, uint64_t number)
{
    AUTO(block_release) struct block *block = get(owner, number);
    return holds(block, owner, number);
}

static void read_blocks(struct owner *owner, uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end; number++)
        assert_true(read_block(owner, number));
}

/* Returns whether the block was at hand. */
static bool is_hit(struct owner *owner, uint64_t number)
{
    size_t fills = owner->fills;
    assert_true(read_block(owner, number));
    return owner->fills == fills;
}

static void close_owner(struct owner *owner)
{
    blocks_forget(owner->group, owner);
}

static void the_block_used_longest_ago_goes_first(void **state)
{
    const struct working_set three_blocks[] = {{.blocks = 3}, {.bytes = 3 * MIB + MIB / 2}};
    for (size_t i = 0; i < COUNT_OF(three_blocks); i++) {
        AUTO(close_owner)
        struct owner owner = {.group = &group, .working_set = three_blocks[i], .block_size = MIB};
        read_blocks(&owner, 0, 3);
        assert_true(is_hit(&owner, 0));
        assert_false(is_hit(&owner, 3));
        assert_true(is_hit(&owner, 0));
        assert_true(is_hit(&owner, 2));
        assert_false(is_hit(&owner, 1));
    }
}

static void all_groups_share_the_budget(void **state)
{
    AUTO(close_owner) struct owner first = {.group = &group, .block_size = BLOCK_BUDGET / 10};
    AUTO(close_owner) struct owner second = {.group = &other_group, .block_size = first.block_size};
    read_blocks(&first, 0, 8);
    assert_int_equal(group.count, 8);
    read_blocks(&second, 0, 5);
    assert_int_equal(group.count, 4);
    assert_int_equal(other_group.count, 5);
    assert_true(is_hit(&first, 4));
    assert_false(is_hit(&first, 3));
}

static void two_blocks_stay_however_large(void **state)
{
    AUTO(close_owner)
    struct owner owner = {.group = &group, .working_set.bytes = MIB, .block_size = BLOCK_BUDGET};
    read_blocks(&owner, 0, 3);
    assert_true(is_hit(&owner, 1));
    assert_true(is_hit(&owner, 2));
    assert_false(is_hit(&owner, 0));
}

static void a_block_in_use_stays_until_it_is_released(void **state)
{
    AUTO(close_owner)
    struct owner owner = {.group = &group, .working_set.blocks = 2, .block_size = BLOCK_BUDGET};
    struct block *held[5];
    for (size_t i = 0; i < COUNT_OF(held); i++)
        held[i] = get(&owner, i);
    block_mark_spent(held[0]);
    read_blocks(&owner, 10, 20);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        assert_true(is_hit(&owner, i));
    for (size_t i = 0; i < COUNT_OF(held); i++)
        block_release(&held[i]);
    assert_int_equal(group.count, 2);
}

static void a_spent_block_gives_its_memory_to_the_next(void **state)
{
    AUTO(close_owner) struct owner owner = {.group = &group};
    read_blocks(&owner, 0, 2);
    struct block *block = get(&owner, 1);
    assert_non_null(buffer_room(&block->bytes, MIB));
    block_mark_spent(block);
    block_release(&block);
    block = get(&owner, 2);
    assert_true(holds(block, &owner, 2));
    assert_true(block->bytes.capacity > MIB);
    block_release(&block);
    assert_true(is_hit(&owner, 0));
    assert_false(is_hit(&owner, 1));
}

static void a_failure_is_not_remembered(void **state)
{
    AUTO(close_owner) struct owner owner = {.group = &group, .failures_left = 1};
    assert_null(get(&owner, 0));
    assert_int_equal(group.bytes, 0);
    assert_false(is_hit(&owner, 0));
    assert_true(is_hit(&owner, 0));
}

static void closing_an_owner_frees_its_blocks_and_no_others(void **state)
{
    AUTO(close_owner) struct owner closed = {.group = &group};
    AUTO(close_owner) struct owner open = {.group = &group};
    read_blocks(&closed, 0, 3);
    read_blocks(&open, 0, 2);
    close_owner(&closed);
    assert_int_equal(group.count, 2);
    assert_true(is_hit(&open, 0));
    assert_false(is_hit(&closed, 0));
}

static uint64_t number_if_below(const struct block *block, uint64_t limit)
{
    return block->number < limit ? block->number : 0;
}

static void the_best_of_an_owners_blocks_is_chosen(void **state)
{
    AUTO(close_owner) struct owner owner = {.group = &group};
    AUTO(close_owner) struct owner other = {.group = &group};
    struct content content = {.owner = &owner, .number = 5};
    struct block_request request = request_for(&owner, 5);
    struct buffer bytes = {0};
    BUFFER_PUSH(&bytes, content);
    read_blocks(&owner, 3, 4);
    block_add(&request, &bytes);
    read_blocks(&owner, 1, 2);
    read_blocks(&owner, 8, 9);
    read_blocks(&other, 6, 7);
    AUTO(block_release) struct block *best = block_choose(&group, &owner, number_if_below, 7);
    assert_true(holds(best, &owner, 5));
    assert_null(block_choose(&group, &owner, number_if_below, 1));
}

struct reader {
    pthread_t thread;
    struct owner *owner;
    atomic_bool has_waited;
    atomic_bool gives_up;
    bool has_read;
};

/* The cache asks this only of a thread that waits for another's fill. */
static bool note_waiting(void *context)
{
    struct reader *reader = context;
    reader->has_waited = true;
    return reader->gives_up;
}

static void *read_first_block(void *context)
{
    struct reader *reader = context;
    interrupt_hook = (struct interrupt_hook){.is_interrupted = note_waiting, .context = reader};
    reader->has_read = read_block(reader->owner, 0);
    return NULL;
}

/* Returns once the first reader is filling the block, and all the others wait for it. */
static void start_readers(struct reader *readers, struct owner *owner)
{
    for (size_t i = 0; i < THREADS; i++) {
        readers[i].owner = owner;
        assert_true(thread_start(&readers[i].thread, read_first_block, &readers[i]));
        while (i ? !readers[i].has_waited : !owner->fills)
            sched_yield();
    }
}

static void one_thread_fills_and_holds_up_only_those_that_want_the_block(void **state)
{
    sem_t gate;
    sem_init(&gate, 0, 0);
    AUTO(close_owner) struct owner slow = {.group = &group, .gate = &gate};
    AUTO(close_owner) struct owner quick = {.group = &group, .working_set.blocks = 2};
    struct reader readers[THREADS] = {0};
    start_readers(readers, &slow);
    struct block_request request = request_for(&slow, 0);
    assert_true(block_is_being_filled(&request));
    read_blocks(&quick, 0, 10);
    readers[THREADS - 1].gives_up = true;
    pthread_join(readers[THREADS - 1].thread, NULL);
    assert_false(readers[THREADS - 1].has_read);
    sem_post(&gate);
    for (size_t i = 0; i < THREADS - 1; i++) {
        pthread_join(readers[i].thread, NULL);
        assert_true(readers[i].has_read);
    }
    assert_int_equal(slow.fills, 1);
    assert_false(block_is_being_filled(&request));
}

static void a_thread_that_waits_takes_over_a_failed_fill(void **state)
{
    sem_t gate;
    sem_init(&gate, 0, 0);
    AUTO(close_owner) struct owner owner = {.group = &group, .gate = &gate, .failures_left = 1};
    struct reader readers[THREADS] = {0};
    start_readers(readers, &owner);
    sem_post(&gate);
    sem_post(&gate);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(readers[i].thread, NULL);
        assert_int_equal(readers[i].has_read, i > 0);
    }
    assert_int_equal(owner.fills, 2);
}

/* Reads the shared owner, through one of its own that it keeps closing. */
static void *jump_about(void *context)
{
    struct reader *reader = context;
    struct owner own = {.group = &group, .block_size = BLOCK_BUDGET / 8, .inner = reader->owner};
    uint64_t position = (uintptr_t)reader;
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < 50; i++) {
            position = position * 6364136223846793005 + 1;
            AUTO(block_release) struct block *block = get(&own, position >> 60);
            if (block && i % 4 == 0)
                block_mark_spent(block);
            reader->has_read &= read_block(reader->owner, position >> 59);
            reader->has_read &= holds(block, &own, position >> 60);
        }
        close_owner(&own);
    }
    return NULL;
}

static void threads_that_evict_each_other_get_the_right_blocks(void **state)
{
    AUTO(close_owner)
    struct owner shared = {.group = &other_group, .working_set.blocks = 4, .block_size = MIB};
    struct reader readers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        readers[i] = (struct reader){.owner = &shared, .has_read = true};
        assert_true(thread_start(&readers[i].thread, jump_about, &readers[i]));
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(readers[i].thread, NULL);
    for (size_t i = 0; i < THREADS; i++)
        assert_true(readers[i].has_read);
    assert_int_equal(group.bytes, 0);
    assert_in_range(other_group.count, 1, THREADS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_block_used_longest_ago_goes_first),
        cmocka_unit_test(all_groups_share_the_budget),
        cmocka_unit_test(two_blocks_stay_however_large),
        cmocka_unit_test(a_block_in_use_stays_until_it_is_released),
        cmocka_unit_test(a_spent_block_gives_its_memory_to_the_next),
        cmocka_unit_test(a_failure_is_not_remembered),
        cmocka_unit_test(closing_an_owner_frees_its_blocks_and_no_others),
        cmocka_unit_test(the_best_of_an_owners_blocks_is_chosen),
        cmocka_unit_test(one_thread_fills_and_holds_up_only_those_that_want_the_block),
        cmocka_unit_test(a_thread_that_waits_takes_over_a_failed_fill),
        cmocka_unit_test(threads_that_evict_each_other_get_the_right_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
