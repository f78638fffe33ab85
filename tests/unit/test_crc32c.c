#include "base/crc32c.h"

#include "support/check.h"
#include "support/random.h"

static uint32_t crc_bit_by_bit(const uint8_t *data, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
    }
    return ~crc;
}

static void gives_the_published_vectors(void **state)
{
    assert_int_equal(crc32c(0, "123456789", 9), 0xE3069283);
    assert_int_equal(crc32c_mask(0xE3069283), 0xC78AB0E5);
    assert_int_equal(crc32c_unmask(0xC78AB0E5), 0xE3069283);
    assert_int_equal(crc32c(0, "", 0), 0);
    assert_int_equal(crc32c_mask(0), 0xA282EAD8);
}

static void agrees_with_the_definition_at_any_size_and_alignment(void **state)
{
    static uint8_t data[64 * KIB];
    random_fill(data, sizeof data);
    for (int round = 0; round < 300; round++) {
        const uint8_t *start = data + random_below(64);
        size_t size = random_length(sizeof data - 64);
        assert_int_equal(crc32c(0, start, size), crc_bit_by_bit(start, size));
    }
}

static void continues_and_joins_at_every_cut(void **state)
{
    uint8_t data[700];
    random_fill(data, sizeof data);
    uint32_t whole = crc_bit_by_bit(data, sizeof data);
    for (size_t cut = 0; cut <= sizeof data; cut++) {
        size_t rest = sizeof data - cut;
        uint32_t first = crc32c(0, data, cut);
        assert_int_equal(crc32c(first, data + cut, rest), whole);
        assert_int_equal(crc32c_join(first, crc32c(0, data + cut, rest), rest), whole);
    }
}

static void shares_of_a_tiling_add_up_to_the_whole(void **state)
{
    static uint8_t data[MIB];
    random_fill(data, sizeof data);
    uint32_t sum = 0;
    for (size_t at = 0, size; at < sizeof data; at += size) {
        size = random_length(sizeof data - at);
        sum ^= crc32c_share(crc32c(0, data + at, size), sizeof data - at - size);
    }
    assert_int_equal(sum, crc_bit_by_bit(data, sizeof data));
}

static void shares_compose_over_terabytes(void **state)
{
    for (int round = 0; round < 1000; round++) {
        uint32_t crc = (uint32_t)random_bits();
        uint64_t near = random_length((uint64_t)1 << 50);
        uint64_t far = random_length((uint64_t)1 << 50);
        assert_int_equal(crc32c_share(crc32c_share(crc, near), far), crc32c_share(crc, near + far));
    }
}

static void repeats_without_the_bytes(void **state)
{
    uint32_t once = crc32c(0, "abc", 3);
    uint32_t expected = 0;
    for (uint64_t count = 0; count < 1100; count++) {
        assert_int_equal(crc32c_repeat(once, 3, count), expected);
        expected = crc32c(expected, "abc", 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_published_vectors),
        SEEDED_TEST(agrees_with_the_definition_at_any_size_and_alignment),
        SEEDED_TEST(continues_and_joins_at_every_cut),
        SEEDED_TEST(shares_of_a_tiling_add_up_to_the_whole),
        SEEDED_TEST(shares_compose_over_terabytes),
        cmocka_unit_test(repeats_without_the_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
