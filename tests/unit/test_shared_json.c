#include "model/shared_json.h"

#include "support/check.h"
#include "support/random.h"

#define ROUNDS 3000
#define DAMAGED_ROUNDS 30000
#define MOST_MEMBERS 5

/* There are few enough that parts often repeat. */
static void add_value(struct buffer *out, int depth)
{
    static const char *const scalars[] = {"null",     "true",        "false",       "1",
                                          "1.0",      "-0.0",        "0.0",         "\"\"",
                                          "\"null\"", "\"[]\"",      "\"\\\"]\"",   "\"\\\\\"",
                                          "\"{n\"",   "\"\\u0000\"", "\"\\u0000a\""};
    static const char *const blanks[] = {"", "", "", "", " ", "\n\t"};
    buffer_add_text(out, RANDOM_ITEM(blanks));
    if (!depth || !random_below(4)) {
        buffer_add_text(out, RANDOM_ITEM(scalars));
        return;
    }
    bool is_object = random_below(2);
    size_t count = random_below(MOST_MEMBERS);
    size_t first_key = random_below(MOST_MEMBERS);
    buffer_add_char(out, is_object ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, i ? "," : "");
        if (is_object)
            buffer_printf(out, "\"n}%zu\":", (first_key + i) % MOST_MEMBERS);
        add_value(out, depth - 1);
    }
    buffer_add_char(out, is_object ? '}' : ']');
}

/* Printing shows the order of members and the sign of zero, which json_equal passes over. */
static void assert_as_jansson_reads(const json_t *value, struct span text)
{
    json_auto_t *expected =
        json_loadb(text.data, text.size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    require(value && expected, "only one reads %.*s", (int)text.size, text.data);
    AUTO(free_pointer) char *printed = json_dumps(value, JSON_ENCODE_ANY);
    AUTO(free_pointer) char *wanted = json_dumps(expected, JSON_ENCODE_ANY);
    assert_string_equal(printed, wanted);
}

static void values_are_those_that_jansson_reads(void **state)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO(buffer_free) struct buffer text = {0};
        add_value(&text, round % 1000 ? 4 : 16);
        json_auto_t *value = json_load_shared(buffer_span(&text));
        assert_as_jansson_reads(value, buffer_span(&text));
    }
}

static void damage_is_refused_or_read_as_jansson_reads_it(void **state)
{
    static const char marks[] = "[]{}\"\\,:n 012"; /* and a NUL */
    size_t refused = 0;
    for (size_t round = 0; round < DAMAGED_ROUNDS; round++) {
        AUTO(buffer_free) struct buffer text = {0};
        add_value(&text, 3);
        require(text.data, "out of memory");
        text.data[random_below(text.size)] = RANDOM_ITEM(marks);
        if (!random_below(4))
            text.size = random_below(text.size);
        json_auto_t *value = json_load_shared(buffer_span(&text));
        if (value)
            assert_as_jansson_reads(value, buffer_span(&text));
        refused += !value;
    }
    assert_in_range(refused, DAMAGED_ROUNDS / 2, DAMAGED_ROUNDS - 1);
}

static void what_an_outline_could_hide_is_refused(void **state)
{
    assert_null(json_load_shared(SPAN("{\"a\": [1], \"a\": [2], \"b\": [3]}")));
    assert_null(json_load_shared(SPAN("[[]\0]")));
    assert_null(json_load_shared(SPAN("[][]")));
    AUTO(buffer_free) struct buffer deep = {0};
    buffer_add_repeated(&deep, '[', JSON_PARSER_MAX_DEPTH + 1);
    buffer_add_repeated(&deep, ']', JSON_PARSER_MAX_DEPTH + 1);
    assert_null(json_load_shared(buffer_span(&deep)));
}

static void equal_parts_are_one_value(void **state)
{
    json_auto_t *rows =
        json_load_shared(SPAN("[[1, {\"a\": []}, \"b\"], [2, {\"a\": []}, \"b\"]]"));
    assert_int_equal(json_array_size(rows), 2);
    for (size_t i = 1; i < 3; i++)
        assert_ptr_equal(json_array_get(json_array_get(rows, 0), i),
                         json_array_get(json_array_get(rows, 1), i));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(values_are_those_that_jansson_reads),
        SEEDED_TEST(damage_is_refused_or_read_as_jansson_reads_it),
        cmocka_unit_test(what_an_outline_could_hide_is_refused),
        cmocka_unit_test(equal_parts_are_one_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
