#include "tool/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define NARROWEST 20
#define WIDEST 1000
#define USUAL_WIDTH 80 /* for a terminal that does not tell its own */

static struct span variable(const char *name)
{
    const char *value = getenv(name);
    return span_of(value ? value : "");
}

static size_t output_width(bool is_terminal)
{
    uint64_t columns;
    struct winsize size;
    if (span_to_decimal(variable("COLUMNS"), &columns) && columns)
        return MIN(MAX(columns, NARROWEST), WIDEST);
    if (!is_terminal)
        return ANY_WIDTH;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col)
        return USUAL_WIDTH;
    return MAX(size.ws_col, NARROWEST);
}

struct screen output_screen(void)
{
    bool is_terminal = isatty(STDOUT_FILENO);
    bool forbids_colour = variable("NO_COLOR").size || span_is(variable("TERM"), "dumb");
    return (struct screen){.width = output_width(is_terminal),
                           .has_colour = is_terminal && !forbids_colour};
}
