#include "base/escape.h"

#include "support/check.h"
#include "support/random.h"

#include <unistr.h>

#define check_escape(style, text, expected)                                                        \
    do {                                                                                           \
        AUTO(buffer_free) struct buffer out = {0};                                                 \
        escape(&out, SPAN(text), style);                                                           \
        assert_span_equal(buffer_span(&out), SPAN(expected));                                      \
    } while (0)

static void paths_use_percent_signs(void **state)
{
    check_escape(ESCAPE_PATH, "a-b.c=d+e@f g\"é€😀", "a-b.c=d+e@f g\"é€😀");
    check_escape(ESCAPE_PATH, "50%\\/\0\n\x7f", "50%25%5C%2F%00%0A%7F");
    check_escape(ESCAPE_PATH, "..", "%2E.");
    check_escape(ESCAPE_PATH, "-rf", "%2Drf");
    check_escape(ESCAPE_PATH, "=1", "%3D1");
    check_escape(ESCAPE_PATH, "+1", "%2B1");
    check_escape(ESCAPE_PATH, "@x", "%40x");
}

static void what_is_not_printable_utf8_is_escaped(void **state)
{
    check_escape(ESCAPE_PATH, "\xff\x80", "%FF%80");
    check_escape(ESCAPE_PATH, "\xc0\xaf", "%C0%AF");                    /* an overlong slash */
    check_escape(ESCAPE_PATH, "\xed\xa0\x80", "%ED%A0%80");             /* a surrogate */
    check_escape(ESCAPE_PATH, "\xf4\x90\x80\x80", "%F4%90%80%80");      /* past U+10FFFF */
    check_escape(ESCAPE_PATH, "x\xe2\x82", "x%E2%82");                  /* cut short */
    check_escape(ESCAPE_TERMINAL, "\x1b[\xc2\x9b", "\\x1b[\\xc2\\x9b"); /* both forms of CSI */
    check_escape(ESCAPE_TERMINAL, "a\xe2\x80\xae", "a\\xe2\\x80\\xae"); /* right-to-left override */
}

static void each_style_escapes_its_own_characters(void **state)
{
    check_escape(ESCAPE_TERMINAL, "=\\\"<\t\n\r", "=\\\"<\\t\\n\\x0d");
    check_escape(ESCAPE_FIELD, "=\\\"<\t\n\r", "=\\\\\"<\\t\\n\\x0d");
    check_escape(ESCAPE_NAME, "=\\\"<\t\n=", "\\x3d\\\\\"<\\t\\n=");
    check_escape(ESCAPE_QUOTED, "=\\\"<\t\n", "=\\\\\\\"<\\t\\n");
    check_escape(ESCAPE_XML, "<\"&>\xef\xbf\xbf", "&#x3c;&#x22;&#x26;&#x3e;\\xef\\xbf\\xbf");
}

static void undo_percent_signs(struct buffer *out, struct span text)
{
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] == '%') {
            assert_true(at + 2 < text.size);
            char digits[] = {text.data[at + 1], text.data[at + 2], '\0'};
            buffer_add_char(out, (char)strtol(digits, NULL, 16));
            at += 2;
        } else {
            buffer_add_char(out, text.data[at]);
        }
    }
}

static void any_bytes_become_printable_and_come_back(void **state)
{
    for (int round = 0; round < 20000; round++) {
        char bytes[12];
        random_fill(bytes, sizeof bytes);
        struct span text = {bytes, random_length(sizeof bytes)};
        AUTO(buffer_free) struct buffer escaped = {0};
        AUTO(buffer_free) struct buffer restored = {0};
        escape(&escaped, text, ESCAPE_PATH);
        assert_null(u8_check((const uint8_t *)escaped.data, escaped.size));
        for (size_t i = 0; i < escaped.size; i++)
            assert_true((uint8_t)escaped.data[i] >= ' ' && escaped.data[i] != '/');
        undo_percent_signs(&restored, buffer_span(&escaped));
        assert_span_equal(buffer_span(&restored), text);
    }
}

static void long_text_is_cut_between_characters(void **state)
{
    char out[10];
    escape_into(out, sizeof out, SPAN("short"), ESCAPE_TERMINAL);
    assert_string_equal(out, "short");
    escape_into(out, sizeof out, SPAN("a€€€€"), ESCAPE_TERMINAL);
    assert_string_equal(out, "a€...");
    escape_into(out, sizeof out, SPAN("\x01\x02\x03"), ESCAPE_TERMINAL);
    assert_string_equal(out, "\\x01...");

    const size_t expected[] = {0, 1, 1, 1, 1, 5, 6, 6};
    for (size_t limit = 0; limit < COUNT_OF(expected); limit++)
        assert_int_equal(cut_between_characters(SPAN("a😀b"), limit), expected[limit]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_use_percent_signs),
        cmocka_unit_test(what_is_not_printable_utf8_is_escaped),
        cmocka_unit_test(each_style_escapes_its_own_characters),
        SEEDED_TEST(any_bytes_become_printable_and_come_back),
        cmocka_unit_test(long_text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
