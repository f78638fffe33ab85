/* cmocka, and assertions for this project's types. */
#pragma once

#include "base/buffer.h"

#include <setjmp.h>

/* cmocka has a macro of this name too, and its fail_msg expands to it. Tests use require. */
#undef fail
#include <cmocka.h>

/* Fails the test with a printf message, unless the condition holds. */
#define require(condition, ...) ((condition) ? (void)0 : fail_test(__FILE__, __LINE__, __VA_ARGS__))

_Noreturn void fail_test(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* For a call that takes `&error`. */
#define assert_succeeds(call) require(call, "%s", error.message)

#define assert_span_equal(actual, expected) check_spans(actual, expected, __FILE__, __LINE__)
void check_spans(struct span actual, struct span expected, const char *file, int line);
