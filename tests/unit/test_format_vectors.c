/* Bytes that TensorFlow wrote or accepts, and what they mean. */
#include "formats/tensorflow/checkpoint/snappy_block.h"
#include "formats/tensorflow/checkpoint/table.h"
#include "formats/tensorflow/serving/tfrecord.h"
#include "tensor/shape.h"

#include "formats/tensorflow/checkpoint/slice.h"
#include "support/check.h"
#include "support/files.h"
#include "support/tree_reading.h"

/* w = float32 [1, 2] and ws = string ["ab", "", "c"]. */
static const char sample_index[] =
    "\x00\x00\x06\x08\x01\x1a\x02\x08\x01"
    "\x00\x01\x0f\x77\x08\x01\x12\x04\x12\x02\x08\x02\x28\x08\x35\x59\x3c\xe5\x35"
    "\x01\x01\x11\x73\x08\x07\x12\x04\x12\x02\x08\x03\x20\x08\x28\x0a\x35\x1c\xd3\x36\xed"
    "\x00\x00\x00\x00\x01\x00\x00\x00\x00\x52\xe6\xf5\x29"
    "\x00\x00\x00\x00\x01\x00\x00\x00\x00\xc0\xf2\xa1\xb0"
    "\x00\x01\x02\x78\x00\x39\x00\x00\x00\x00\x01\x00\x00\x00\x00\x53\xee\x0f\x5d"
    "\x3e\x08\x4b\x0e\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
#define SAMPLE_INDEX ((struct span){sample_index, sizeof sample_index - 1})
#define SAMPLE_SHARD                                                                               \
    SPAN("\x00\x00\x80\x3f\x00\x00\x00\x40\x02\x00\x01\x65\x14\x8e\x11\x61\x62\x63")
#define RECORD_HI "\x02\0\0\0\0\0\0\0\x78\x27\x0b\x34hi\x13\xd6\x08\x56"

/* A length of -1 is left out, as for a whole axis. */
static void check_slice_key(struct span name, const struct interval *box, size_t rank,
                            struct span expected)
{
    Tf__Extent extents[2] = {TF__EXTENT__INIT, TF__EXTENT__INIT};
    Tf__Slice slice = TF__SLICE__INIT;
    slice.n_extent = rank;
    slice.extent = (Tf__Extent *[]){&extents[0], &extents[1]};
    for (size_t axis = 0; axis < rank; axis++) {
        extents[axis].start = box[axis].start;
        extents[axis].has_length = box[axis].length >= 0;
        extents[axis].length = MAX(box[axis].length, 0);
    }
    AUTO(buffer_free) struct buffer key = {0};
    slice_key(&key, name, &slice);
    assert_span_equal(buffer_span(&key), expected);
}

static void slice_keys_spell_name_rank_and_extents(void **state)
{
    check_slice_key(SPAN("w"), (struct interval[]){{0, 100}, {0, -1}}, 2,
                    SPAN("\0w\x00\x01\x01\x02\x80\xc0\x64\x80\x7f"));
    check_slice_key(SPAN("w"), (struct interval[]){{0, -1}}, 1,
                    SPAN("\0w\x00\x01\x01\x01\x80\x7f"));
    check_slice_key(SPAN("s"), NULL, 0, SPAN("\0s\x00\x01\x00"));
    check_slice_key(SPAN("x\0y\xffz"), NULL, 0, SPAN("\0x\x00\xffy\xff\x00z\x00\x01\x00"));
}

static void slice_keys_hold_numbers_of_every_width(void **state)
{
    const struct {
        int64_t value;
        struct span bytes;
    } numbers[] = {
        {0, SPAN("\x80")},
        {63, SPAN("\xbf")},
        {64, SPAN("\xc0\x40")},
        {8191, SPAN("\xdf\xff")},
        {8192, SPAN("\xe0\x20\x00")},
        {1 << 20, SPAN("\xf0\x10\x00\x00")},
        {1 << 27, SPAN("\xf8\x08\x00\x00\x00")},
        {(int64_t)1 << 56, SPAN("\xff\x81\0\0\0\0\0\0\0")},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        AUTO(buffer_free) struct buffer expected = {0};
        buffer_add_span(&expected, SPAN("\0w\x00\x01\x01\x01"));
        buffer_add_span(&expected, numbers[i].bytes);
        buffer_add_span(&expected, numbers[i].bytes);
        check_slice_key(SPAN("w"), &(struct interval){numbers[i].value, numbers[i].value}, 1,
                        buffer_span(&expected));
    }
}

static bool list_entry(void *list, struct span key, struct wire value)
{
    buffer_add_span(list, key);
    buffer_printf(list, ":%d ", (int)wire_size(value));
    return true;
}

static void the_sample_index_lists_its_keys(void **state)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer list = {0};
    struct source source = source_in_memory(SAMPLE_INDEX, "sample.index");
    struct error error;
    struct table table;
    assert_succeeds(table_open(&table, &source, true, &arena, &error));
    assert_int_equal(table.block_count, 1);
    assert_int_equal(table.blocks[0].size, 57);
    assert_int_equal(table_block_for(&table, SPAN("ws")), 0);
    assert_int_equal(table_block_for(&table, SPAN("y")), 1);
    assert_succeeds(table_visit_block(&table, 0, list_entry, &list, &arena, &error));
    assert_string_equal(buffer_text(&list), ":6 w:15 ws:17 ");
}

static void check_file(struct tree *tree, const char *path, struct span expected)
{
    AUTO(buffer_free) struct buffer content = tree_content(tree, path);
    assert_span_equal(buffer_span(&content), expected);
}

static void the_sample_bundle_gives_its_tensors(void **state)
{
    file_write(scratch_path("sample.index").text, SAMPLE_INDEX);
    file_write(scratch_path("sample.data-00000-of-00001").text, SAMPLE_SHARD);
    struct error error;
    AUTO(tree_release) struct tree *tree = tree_of(scratch_path("sample").text, &error);
    assert_succeeds(tree);
    check_file(tree, "variables/w/dtype", SPAN("float32\n"));
    check_file(tree, "variables/w/value.raw", SPAN("\x00\x00\x80\x3f\x00\x00\x00\x40"));
    check_file(tree, "variables/ws/shape", SPAN("[3]\n"));
    check_file(tree, "variables/ws/value.raw", SPAN("abc"));
}

static bool decompress(struct span compressed, char *out, size_t size, struct error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct source source = source_in_memory(compressed, "block");
    const struct source *plain = snappy_block_open(whole_of(&source), &arena, error);
    if (plain && plain->size < MIB)
        assert_int_equal(plain->size, size);
    return plain && source_read(plain, 0, out, size, error);
}

static void snappy_blocks_decompress(void **state)
{
    struct error error;
    char plain[12];
    assert_succeeds(decompress(SPAN("\x0c\x0c\x61\x62\x63\x64\x11\x04"), plain, 12, &error));
    assert_memory_equal(plain, "abcdabcdabcd", 12);
}

static void bad_snappy_blocks_are_refused(void **state)
{
    const struct span blocks[] = {
        SPAN("\x0c\x0c\x61\x62\x63\x64"),                 /* ends early */
        SPAN("\x0c\x0c\x61\x62\x63\x64\x11\x05"),         /* copies from before its start */
        SPAN("\xff\xff\xff\xff\x0f\x0c\x61\x62\x63\x64"), /* declares 4 GiB */
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        struct error error;
        char plain[12];
        assert_false(decompress(blocks[i], plain, sizeof plain, &error));
        assert_true(error_is_permanent(&error));
    }
}

/* The number of records, all of which must be "hi"; -1 if the file is refused. */
static int count_records(struct span bytes)
{
    struct error error;
    struct source source = source_in_memory(bytes, "records");
    AUTO(reader_free) struct reader reader = reader_on(&source, &error);
    struct wire file = wire_on(&reader, whole_of(&source));
    int count = 0;
    for (struct wire record; tfrecord_next(&file, &record); count++)
        assert_span_equal(wire_name(record), SPAN("hi"));
    return reader.failed ? -1 : count;
}

static void tfrecords_are_read_to_the_end(void **state)
{
    assert_int_equal(count_records(SPAN("")), 0);
    assert_int_equal(count_records(SPAN(RECORD_HI RECORD_HI)), 2);
}

static void any_damage_to_a_tfrecord_is_seen(void **state)
{
    for (size_t at = 0; at < sizeof RECORD_HI - 1; at++) {
        char record[] = RECORD_HI;
        /* TensorFlow takes less than a header for the end of the file. */
        assert_int_equal(count_records((struct span){record, at}), at < 12 ? 0 : -1);
        record[at] ^= 1;
        assert_int_equal(count_records((struct span){record, sizeof record - 1}), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slice_keys_spell_name_rank_and_extents),
        cmocka_unit_test(slice_keys_hold_numbers_of_every_width),
        cmocka_unit_test(the_sample_index_lists_its_keys),
        cmocka_unit_test(the_sample_bundle_gives_its_tensors),
        cmocka_unit_test(snappy_blocks_decompress),
        cmocka_unit_test(bad_snappy_blocks_are_refused),
        cmocka_unit_test(tfrecords_are_read_to_the_end),
        cmocka_unit_test(any_damage_to_a_tfrecord_is_seen),
    };
    return cmocka_run_group_tests(tests, scratch_create, scratch_remove);
}
