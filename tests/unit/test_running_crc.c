#include "io/running_crc.h"

#include "support/check.h"
#include "support/random.h"

#define TOTAL 4096

static char data[TOTAL];
static const struct crc_kind *kind;
static size_t bytes_read_again;

static int use_crc32(void **state)
{
    kind = &crc32_kind;
    return 0;
}

static int use_crc32c(void **state)
{
    kind = &crc32c_kind;
    return 0;
}

static struct crc_progress add(struct running_crc *running, size_t offset, size_t size)
{
    struct crc_progress progress = running_crc_add(running, offset, data + offset, size);
    if (progress.is_whole)
        assert_int_equal(progress.crc, kind->extend(0, data, TOTAL));
    return progress;
}

static bool read_and_count(const struct source *source, uint64_t offset, void *out, size_t size,
                           struct error *error)
{
    memcpy(out, data + offset, size);
    bytes_read_again += size;
    return true;
}

/* Returns how many bytes that took. */
static size_t finish(struct running_crc *running)
{
    struct source source = {.path = "data", .size = TOTAL, .read = read_and_count};
    struct error error;
    uint32_t crc;
    bytes_read_again = 0;
    assert_succeeds(running_crc_finish(running, &source, &crc, &error));
    assert_int_equal(crc, kind->extend(0, data, TOTAL));
    return bytes_read_again;
}

static void gives_the_published_vector(void **state)
{
    struct running_crc running;
    running_crc_start(&running, kind, 9);
    running_crc_add(&running, 4, "56789", 5);
    assert_int_equal(running_crc_add(&running, 0, "1234", 4).crc,
                     kind == &crc32_kind ? 0xCBF43926 : 0xE3069283);
}

static void the_read_that_completes_gives_the_checksum(void **state)
{
    struct running_crc forwards;
    struct running_crc backwards;
    running_crc_start(&forwards, kind, TOTAL);
    running_crc_start(&backwards, kind, TOTAL);
    random_fill(data, TOTAL);
    for (size_t at = 0; at < TOTAL; at++) {
        assert_int_equal(add(&forwards, at, 1).is_whole, at == TOTAL - 1);
        assert_int_equal(add(&backwards, TOTAL - 1 - at, 1).is_whole, at == TOTAL - 1);
    }
    assert_int_equal(finish(&forwards), 0);
}

static void bytes_that_are_read_again_count_once(void **state)
{
    struct running_crc running;
    running_crc_start(&running, kind, TOTAL);
    random_fill(data, TOTAL);
    for (int round = 0; round < 5; round++)
        assert_int_equal(add(&running, 1, TOTAL - 1).surely_unread, 1);
    assert_true(add(&running, 0, 10).is_whole);
    assert_true(add(&running, 5, 10).is_whole);
}

static void finishing_reads_the_gaps_and_what_was_one_range_too_many(void **state)
{
    struct running_crc running;
    running_crc_start(&running, kind, TOTAL);
    random_fill(data, TOTAL);
    assert_int_equal(finish(&running), TOTAL);
    for (size_t islands = 1; islands < RUNNING_CRC_RANGES + 5; islands++) {
        assert_int_equal(add(&running, 2 * islands, 1).surely_unread, TOTAL - islands);
        assert_int_equal(finish(&running), TOTAL - MIN(islands, RUNNING_CRC_RANGES));
    }
}

static void any_reads_are_judged_once_they_cover_everything(void **state)
{
    size_t whole_endings = 0;
    const size_t rounds = 400;
    random_fill(data, TOTAL);
    for (size_t round = 0; round < rounds; round++) {
        struct running_crc running;
        running_crc_start(&running, kind, TOTAL);
        bool was_read[TOTAL] = {0};
        size_t longest = round % 2 ? TOTAL : 32;
        struct crc_progress progress = {0};
        for (const bool *gap = was_read; gap;) {
            size_t offset = random_below(4) ? random_below(TOTAL) : (size_t)(gap - was_read);
            size_t size = random_length(MIN(longest, TOTAL - offset));
            memset(was_read + offset, true, size);
            gap = memchr(was_read, false, TOTAL);
            progress = add(&running, offset, size);
            assert_false(gap && progress.is_whole);
        }
        assert_int_equal(progress.surely_unread, 0);
        assert_int_equal(finish(&running) == 0, progress.is_whole);
        whole_endings += progress.is_whole;
    }
    assert_in_range(whole_endings, 1, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_published_vector),
        SEEDED_TEST(the_read_that_completes_gives_the_checksum),
        SEEDED_TEST(bytes_that_are_read_again_count_once),
        SEEDED_TEST(finishing_reads_the_gaps_and_what_was_one_range_too_many),
        SEEDED_TEST(any_reads_are_judged_once_they_cover_everything),
    };
    return cmocka_run_group_tests_name("CRC-32", tests, use_crc32, NULL) +
           cmocka_run_group_tests_name("CRC-32C", tests, use_crc32c, NULL);
}
