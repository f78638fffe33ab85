/* Any partitioning equals the unpartitioned tensor, and boxes that are no partitioning are refused.
 */
#include "tree/resolve.h"

#include "support/bundle_writer.h"
#include "support/check.h"
#include "support/files.h"
#include "support/random.h"
#include "support/tree_reading.h"

#define LONGEST_AXIS 7
#define MOST_ELEMENTS ((size_t)LONGEST_AXIS * LONGEST_AXIS * LONGEST_AXIS * LONGEST_AXIS)
#define MOST_BOXES 24
#define DTYPE_UINT8 4
#define DTYPE_COMPLEX128 18

struct sample {
    uint32_t dtype;
    int rank;
    int64_t dims[MOST_AXES];
    struct box boxes[MOST_BOXES + 1];
    size_t box_count;
};

static char bytes[MOST_ELEMENTS * 16];
static struct span strings[MOST_ELEMENTS];

static void choose_elements(void)
{
    random_fill(bytes, sizeof bytes);
    for (size_t i = 0; i < MOST_ELEMENTS; i++)
        strings[i] = (struct span){bytes + i, random_below(6)};
}

/* Cuts one box at a time, so that the boxes need not form a grid. */
static struct sample random_sample(void)
{
    static const uint32_t dtypes[] = {DTYPE_UINT8,      DTYPE_BFLOAT16, DTYPE_FLOAT32,
                                      DTYPE_COMPLEX128, DTYPE_INT64,    DTYPE_STRING};
    struct sample sample = {RANDOM_ITEM(dtypes), .box_count = 1};
    sample.rank = 1 + (int)random_below(MOST_AXES);
    for (int axis = 0; axis < sample.rank; axis++)
        sample.boxes[0].axes[axis].length = sample.dims[axis] =
            1 + (int64_t)random_below(LONGEST_AXIS);
    for (size_t cuts = random_length(MOST_BOXES - 1); cuts; cuts--) {
        struct box *box = &sample.boxes[random_below(sample.box_count)];
        size_t axis = random_below((size_t)sample.rank);
        int64_t kept = (int64_t)random_below((uint64_t)box->axes[axis].length);
        if (!kept)
            continue;
        struct box *rest = &sample.boxes[sample.box_count++];
        *rest = *box;
        rest->axes[axis].start += kept;
        rest->axes[axis].length -= kept;
        box->axes[axis].length = kept;
    }
    random_shuffle(sample.boxes, sample.box_count, sizeof(struct box));
    return sample;
}

static struct tree *open_sample(const struct sample *sample, bool sliced)
{
    struct bundle_writer writer = {0};
    struct shape shape = {sample->dims, sample->rank};
    const void *elements = sample->dtype == DTYPE_STRING ? (const void *)strings : bytes;
    if (sliced)
        bundle_add_sliced(&writer, SPAN("w"), sample->dtype, shape, elements, sample->boxes,
                          sample->box_count);
    else
        bundle_add(&writer, SPAN("w"), sample->dtype, shape, elements);
    struct path prefix = scratch_path(sliced ? "sliced" : "whole");
    bundle_write(&writer, prefix.text);
    struct error error;
    struct tree *tree = tree_of(prefix.text, &error);
    assert_succeeds(tree);
    return tree;
}

static void compare_file(void *sliced, struct tree *whole, const char *path, node_id id)
{
    if (span_starts_with_any(span_of(path), WORDS("summary.", "index.html")))
        return; /* names the source */
    AUTO(buffer_free) struct buffer expected = tree_content(whole, path);
    struct error error;
    struct node node;
    assert_succeeds(tree_resolve(sliced, path, &node, &error));
    assert_int_equal(node.size, expected.size);
    AUTO(tree_file_release) struct tree_file *file = tree_file_open(sliced, node.id, &error);
    assert_succeeds(file);
    for (size_t at = 0, size; at < expected.size; at += size) {
        size = random_length(expected.size - at);
        AUTO(free_pointer) char *part = malloc(size);
        require(part, "out of memory");
        assert_succeeds(tree_file_read(file, at, part, size, &error));
        require(memcmp(part, expected.data + at, size) == 0, "%s differs from byte %zu", path, at);
    }
}

static void compare_with_whole(const struct sample *sample)
{
    struct error error;
    AUTO(tree_release) struct tree *whole = open_sample(sample, false);
    AUTO(tree_release) struct tree *sliced = open_sample(sample, true);
    assert_succeeds(tree_walk(whole, compare_file, sliced, &error));
    AUTO(buffer_free) struct buffer raw = tree_content(sliced, "variables/w/value.raw");
    if (sample->dtype != DTYPE_STRING)
        assert_memory_equal(raw.data, bytes, raw.size);
}

static void any_partitioning_equals_the_whole(void **state)
{
    choose_elements();
    for (int round = 0; round < 500; round++) {
        struct sample sample = random_sample();
        compare_with_whole(&sample);
    }
}

/* No straight cut separates these boxes, so random_sample never makes them. */
static void a_pinwheel_equals_the_whole(void **state)
{
    choose_elements();
    struct sample sample = {DTYPE_FLOAT32, 2, {3, 3}, .box_count = 5};
    const struct box boxes[] = {{{{0, 1}, {0, 2}}},
                                {{{0, 2}, {2, 1}}},
                                {{{2, 1}, {1, 2}}},
                                {{{1, 2}, {0, 1}}},
                                {{{1, 1}, {1, 1}}}};
    memcpy(sample.boxes, boxes, sizeof boxes);
    compare_with_whole(&sample);
}

static bool has_twin(const struct sample *sample, const struct box *box)
{
    for (const struct box *other = sample->boxes; other < sample->boxes + sample->box_count;
         other++)
        if (other != box && memcmp(other, box, sizeof *box) == 0)
            return true;
    return false;
}

/* Moving a box keeps the number of elements, and so hides a gap behind an overlap. */
static bool spoil(struct sample *sample)
{
    struct box *last = &sample->boxes[sample->box_count - 1];
    if (random_below(2))
        return --sample->box_count;
    struct interval *extent = &last->axes[random_below((size_t)sample->rank)];
    return --extent->start >= 0 && !has_twin(sample, last);
}

static void gaps_and_overlaps_are_never_served(void **state)
{
    choose_elements();
    for (int spoiled = 0; spoiled < 500;) {
        struct sample sample = random_sample();
        if (!spoil(&sample))
            continue;
        spoiled++;
        AUTO(tree_release) struct tree *tree = open_sample(&sample, true);
        AUTO(buffer_free) struct buffer content = tree_content(tree, "problems.txt");
        assert_true(span_contains(buffer_span(&content), "partitions"));
        struct error error;
        struct node node;
        assert_succeeds(tree_resolve(tree, "variables/w/value.raw", &node, &error));
        assert_false(tree_read_start(tree, node.id, SIZE_MAX, &content, &error));
        assert_int_equal(error.code, ERROR_PARTITIONS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(any_partitioning_equals_the_whole),
        SEEDED_TEST(a_pinwheel_equals_the_whole),
        SEEDED_TEST(gaps_and_overlaps_are_never_served),
    };
    return cmocka_run_group_tests(tests, scratch_create, scratch_remove);
}
