/* Archives under damage, and their checksums under any order of reads. */
#include "archive/gzip.h"
#include "archive/zip.h"
#include "archive/zip_checksum.h"

#include "support/check.h"
#include "support/files.h"
#include "support/random.h"

#include <zlib.h>

#define LARGE_SIZE (1 * MIB)

typedef const struct archive *archive_reader(const struct source *source, struct arena *arena,
                                             struct error *error);

static const struct archive *read_gzip(const struct source *source, struct arena *arena,
                                       struct error *error)
{
    return gzip_read(source, GIB, arena, error);
}

/* False if it cannot be read, or fails its checksum. */
static bool read_member(const struct archive *archive, const struct archive_member *member,
                        struct buffer *content)
{
    AUTO(arena_free) struct arena arena = {0};
    struct error error;
    const struct source *source = archive_open(archive, member, &arena, &error);
    char *room = source && source->size < GIB ? buffer_room(content, source->size) : NULL;
    content->size = room ? source->size : 0;
    return room && region_read(whole_of(source), 0, room, source->size, VERIFY_AS_READ, &error);
}

/* Returns whether anything is seen to be wrong. What is served all the same has to be right. */
static bool shows_damage(archive_reader *read, struct span bytes, const struct archive *original)
{
    AUTO(arena_free) struct arena arena = {0};
    struct source source = source_in_memory(bytes, original->source->path);
    struct error error;
    const struct archive *archive = read(&source, &arena, &error);
    bool is_seen = !archive || archive->fault;
    for (size_t i = 0; archive && i < archive->count; i++) {
        AUTO(buffer_free) struct buffer content = {0};
        AUTO(buffer_free) struct buffer expected = {0};
        const struct archive_member *before = archive_find(original, archive->members[i].name);
        if (!read_member(archive, &archive->members[i], &content)) {
            is_seen = true;
        } else if (before) {
            assert_true(read_member(original, before, &expected));
            assert_span_equal(buffer_span(&content), buffer_span(&expected));
        } else {
            assert_non_null(archive->fault);
        }
    }
    require(is_seen || archive->count == original->count, "a member is lost without a word");
    return is_seen;
}

static void sweep(archive_reader *read, const char *name)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer sound = file_read(fixture_path(name).text);
    AUTO(buffer_free) struct buffer bytes = file_read(fixture_path(name).text);
    struct source source = source_in_memory(buffer_span(&sound), name);
    struct error error;
    const struct archive *original = read(&source, &arena, &error);
    assert_succeeds(original);
    assert_false(shows_damage(read, buffer_span(&bytes), original));
    for (size_t at = 0; at < bytes.size; at++) {
        require(shows_damage(read, (struct span){bytes.data, at}, original), "cut at %zu", at);
        for (int bit = 0; bit < 8; bit++) {
            bytes.data[at] = (char)(sound.data[at] ^ 1 << bit);
            shows_damage(read, buffer_span(&bytes), original);
        }
        bytes.data[at] = sound.data[at];
    }
}

static void no_cut_or_flip_of_a_zip_gives_wrong_bytes(void **state)
{
    sweep(zip_read, "archives/small.zip");
}

static void no_cut_or_flip_of_a_tar_gz_gives_wrong_bytes(void **state)
{
    sweep(read_gzip, "archives/small.tar.gz");
}

static void a_zip_is_found_after_other_data(void **state)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer zip = file_read(fixture_path("archives/small.zip").text);
    AUTO(buffer_free) struct buffer bytes = {0};
    buffer_add_repeated(&bytes, 'x', 1001);
    struct source source = source_in_memory(buffer_span(&bytes), "prefix");
    struct error error;
    assert_null(zip_read(&source, &arena, &error));
    assert_int_equal(error.code, ERROR_WRONG_KIND);

    buffer_add_span(&bytes, buffer_span(&zip));
    source = source_in_memory(buffer_span(&zip), "zip");
    assert_false(shows_damage(zip_read, buffer_span(&bytes), zip_read(&source, &arena, &error)));
}

/* Pieces that tile the source, shuffled, with some read twice. */
static bool read_all_in_any_order(const struct source *source, size_t piece_count)
{
    static char out[LARGE_SIZE];
    size_t order[256];
    size_t size = divide_up(source->size, piece_count);
    struct error error;
    bool read = true;
    for (size_t i = 0; i < piece_count; i++)
        order[i] = i;
    random_shuffle(order, piece_count, sizeof *order);
    for (size_t i = 0; i < piece_count; i++) {
        size_t offset = MIN(order[i] * size, source->size);
        size_t overlap = random_below(8) ? 0 : random_below(size);
        read &= region_read(whole_of(source), offset, out,
                            MIN(size + overlap, source->size - offset), VERIFY_AS_READ, &error);
    }
    return read;
}

static void whoever_reads_all_of_a_member_verifies_it(void **state)
{
    static char data[LARGE_SIZE];
    random_fill(data, sizeof data);
    for (int round = 0; round < 100; round++) {
        AUTO(arena_free) struct arena arena = {0};
        struct source source = source_in_memory((struct span){data, sizeof data}, "member");
        struct error error;
        uint32_t crc = (uint32_t)crc32(0, (const Bytef *)data, sizeof data);
        bool is_sound = round % 2;
        ((unsigned char *)data)[random_below(sizeof data)] ^= !is_sound;
        assert_succeeds(zip_checksum_attach(&source, crc, &arena, &error));
        assert_int_equal(read_all_in_any_order(&source, random_length(256)), is_sound);
        assert_int_equal(region_read(whole_of(&source), 0, &(char){0}, 1, VERIFY_AS_READ, &error),
                         is_sound);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_cut_or_flip_of_a_zip_gives_wrong_bytes),
        cmocka_unit_test(no_cut_or_flip_of_a_tar_gz_gives_wrong_bytes),
        cmocka_unit_test(a_zip_is_found_after_other_data),
        SEEDED_TEST(whoever_reads_all_of_a_member_verifies_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
