#include "base/crc32c.h"
#include "io/coverage.h"

#include "support/check.h"
#include "support/random.h"

#define TOTAL 4096

static char data[TOTAL];

static enum coverage_state add(struct coverage *coverage, size_t offset, size_t size)
{
    uint32_t crc;
    enum coverage_state state = coverage_add(coverage, TOTAL, offset, data + offset, size, &crc);
    if (state == COVERAGE_WHOLE)
        assert_int_equal(crc, crc32c(0, data, TOTAL));
    return state;
}

static void the_read_that_completes_gives_the_checksum(void **state)
{
    struct coverage forwards = {0};
    struct coverage backwards = {0};
    random_fill(data, TOTAL);
    for (size_t at = 0; at < TOTAL; at++) {
        enum coverage_state expected = at == TOTAL - 1 ? COVERAGE_WHOLE : COVERAGE_PARTIAL;
        assert_int_equal(add(&forwards, at, 1), expected);
        assert_int_equal(add(&backwards, TOTAL - 1 - at, 1), expected);
    }
}

static void bytes_that_are_read_again_count_once(void **state)
{
    struct coverage coverage = {0};
    random_fill(data, TOTAL);
    for (int round = 0; round < 5; round++)
        assert_int_equal(add(&coverage, 1, TOTAL - 1), COVERAGE_PARTIAL);
    assert_int_equal(add(&coverage, 0, 10), COVERAGE_WHOLE);
    assert_int_equal(add(&coverage, 5, 10), COVERAGE_WHOLE);
}

static enum coverage_state read_islands_then_all(size_t islands)
{
    struct coverage coverage = {0};
    for (size_t i = 0; i < islands; i++)
        assert_int_equal(add(&coverage, 2 * i, 1), COVERAGE_PARTIAL);
    return add(&coverage, 0, TOTAL);
}

static void too_many_ranges_leave_it_to_the_caller(void **state)
{
    random_fill(data, TOTAL);
    assert_int_equal(read_islands_then_all(COVERAGE_RANGES), COVERAGE_WHOLE);
    assert_int_equal(read_islands_then_all(COVERAGE_RANGES + 1), COVERAGE_UNSURE);
}

static void any_reads_are_judged_once_they_cover_everything(void **state)
{
    size_t endings[COVERAGE_UNSURE + 1] = {0};
    random_fill(data, TOTAL);
    for (int round = 0; round < 400; round++) {
        struct coverage coverage = {0};
        bool was_read[TOTAL] = {0};
        size_t longest = round % 2 ? TOTAL : 32;
        enum coverage_state verdict = COVERAGE_PARTIAL;
        for (const bool *gap = was_read; gap;) {
            size_t offset = random_below(4) ? random_below(TOTAL) : (size_t)(gap - was_read);
            size_t size = random_length(MIN(longest, TOTAL - offset));
            memset(was_read + offset, true, size);
            gap = memchr(was_read, false, TOTAL);
            verdict = add(&coverage, offset, size);
            assert_int_not_equal(verdict, gap ? COVERAGE_WHOLE : COVERAGE_PARTIAL);
        }
        endings[verdict]++;
    }
    assert_true(endings[COVERAGE_WHOLE] && endings[COVERAGE_UNSURE]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(the_read_that_completes_gives_the_checksum),
        SEEDED_TEST(bytes_that_are_read_again_count_once),
        SEEDED_TEST(too_many_ranges_leave_it_to_the_caller),
        SEEDED_TEST(any_reads_are_judged_once_they_cover_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
