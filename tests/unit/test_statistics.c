/* What the statistics of a tensor keep, and do not keep, of an attempt that failed. */
#include "base/interrupt.h"
#include "support/check.h"
#include "tensor/statistics.h"

#define ELEMENTS ((uint64_t)1 << 24) /* more sections than there can be threads */

/* A tensor of bytes that counts how many are read. */
struct bytes {
    struct memo memo;
    struct tensor_set set;
    struct tensor tensor;
    char value;
    uint64_t readable;
    atomic_uint_least64_t read;
    uint64_t patience; /* the reader is interrupted once so many have been read */
};

static bool read_bytes(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    struct bytes *bytes = tensor->stored;
    if (first + count > bytes->readable) {
        error_set(error, ERROR_SHORT_SHARD, "short");
        return false;
    }
    memset(out, bytes->value, count);
    bytes->read += count;
    return true;
}

static void bytes_start(struct bytes *bytes)
{
    static const struct storage storage = {read_bytes};
    *bytes = (struct bytes){.memo = MEMO_INITIALIZER, .value = 3, .readable = ELEMENTS};
    bytes->set = (struct tensor_set){&bytes->memo, "bytes", .tensors = &bytes->tensor, .count = 1};
    bytes->tensor = (struct tensor){.elements = ELEMENTS,
                                    .set = &bytes->set,
                                    .storage = &storage,
                                    .stored = bytes,
                                    .dtype = DTYPE_INT8,
                                    .element_size = 1};
}

static bool is_impatient(void *context)
{
    const struct bytes *bytes = context;
    return bytes->read >= bytes->patience;
}

static void a_reader_that_is_interrupted_again_and_again_finishes(void **state)
{
    struct bytes bytes;
    struct statistics statistics;
    struct error error;
    size_t attempts = 0;
    bytes_start(&bytes);
    interrupt_hook = (struct interrupt_hook){is_impatient, &bytes};
    do {
        require(++attempts < 100, "no attempt goes on from the one before");
        bytes.patience = bytes.read + ELEMENTS * 2 / 3;
    } while (!tensor_statistics(&bytes.tensor, &statistics, &error));
    interrupt_hook = (struct interrupt_hook){0};
    assert_true(attempts > 1);
    assert_int_equal(statistics.finite, ELEMENTS);
    assert_true(statistics.mean == 3);
    memo_free(&bytes.memo);
}

static void nothing_is_kept_from_a_file_that_was_short(void **state)
{
    struct bytes bytes;
    struct statistics statistics;
    struct error error;
    bytes_start(&bytes);
    bytes.readable = ELEMENTS - 1;
    assert_false(tensor_statistics(&bytes.tensor, &statistics, &error));
    bytes.readable = ELEMENTS;
    bytes.value = 5;
    assert_succeeds(tensor_statistics(&bytes.tensor, &statistics, &error));
    assert_true(statistics.min == 5 && statistics.max == 5);
    memo_free(&bytes.memo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_is_interrupted_again_and_again_finishes),
        cmocka_unit_test(nothing_is_kept_from_a_file_that_was_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
