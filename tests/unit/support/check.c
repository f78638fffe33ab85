#include "check.h"

#include "base/escape.h"

#include <stdio.h>

void fail_test(const char *file, int line, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    _fail(file, line);
    abort(); /* cmocka has jumped away, but does not declare that it will */
}

void check_spans(struct span actual, struct span expected, const char *file, int line)
{
    if (!span_equal(actual, expected))
        fail_test(file, line, "\"%s\" is not \"%s\"", show(actual).text, show(expected).text);
}
