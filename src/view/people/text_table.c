#include "view/people/text_table.h"

#define WIDEST_ALIGNED 60 /* without a screen, wider text pushes its own row out, and no other */
#define NARROWEST_TEXT 6
#define PROSE_INDENT 4

struct cell {
    size_t end; /* in the table's text */
    uint32_t width;
    uint8_t column;
    uint8_t tint;
    bool ends_row;
};

void text_table_free(struct text_table *table)
{
    buffer_free(&table->text);
    buffer_free(&table->cells);
}

static size_t cell_count(const struct text_table *table)
{
    return BUFFER_COUNT(&table->cells, struct cell);
}

static struct cell *cell_at(const struct text_table *table, size_t n)
{
    return &BUFFER_ITEMS(&table->cells, struct cell)[n];
}

static struct span text_between(const struct text_table *table, size_t cells_before, size_t end)
{
    size_t start = cells_before ? cell_at(table, cells_before - 1)->end : 0;
    return span_from(span_head(buffer_span(&table->text), end), start);
}

void end_cell(struct text_table *table, enum tint tint)
{
    struct span text = text_between(table, cell_count(table), table->text.size);
    struct cell cell = {.end = table->text.size,
                        .width = (uint32_t)text_width(text),
                        .column = (uint8_t)table->next_column++,
                        .tint = (uint8_t)tint};
    BUFFER_PUSH(&table->cells, cell);
}

void add_cell(struct text_table *table, const char *text, enum tint tint)
{
    buffer_add_text(&table->text, text);
    end_cell(table, tint);
}

void end_row(struct text_table *table)
{
    if (cell_count(table))
        cell_at(table, cell_count(table) - 1)->ends_row = true;
    table->next_column = 0;
}

void add_titles(struct text_table *table, const char *const *titles)
{
    for (; *titles; titles++)
        add_cell(table, *titles, TINT_BOLD);
    end_row(table);
}

static bool is_heading(const struct cell *cell)
{
    return !cell->column && cell->ends_row;
}

struct widths {
    size_t of[MOST_COLUMNS]; /* 0 for a column that is empty, and so left out */
};

static struct widths measure(const struct text_table *table)
{
    struct widths widths = {0};
    for (size_t n = 0; n < cell_count(table); n++) {
        const struct cell *cell = cell_at(table, n);
        size_t width = cell->width;
        if (table->kinds[cell->column] == COLUMN_PROSE)
            width = MIN(width, table->prose_room);
        if (!is_heading(cell))
            widths.of[cell->column] = MAX(widths.of[cell->column], width);
    }
    return widths;
}

static size_t gap_in(const struct text_table *table)
{
    return table->is_tight ? 1 : 2;
}

static bool widths_fit(const struct text_table *table, const struct widths *widths,
                       struct screen screen)
{
    size_t total = 0;
    for (size_t column = 0; column < MOST_COLUMNS; column++)
        if (widths->of[column])
            total += widths->of[column] + (total ? gap_in(table) : 0);
    return total <= screen.width;
}

bool table_fits(const struct text_table *table, struct screen screen)
{
    struct widths widths = measure(table);
    return widths_fit(table, &widths, screen);
}

static struct widths narrowed(const struct text_table *table, struct widths widths, size_t widest)
{
    for (size_t column = 0; column < MOST_COLUMNS; column++)
        if (table->kinds[column] == COLUMN_TEXT || table->kinds[column] == COLUMN_NAME)
            widths.of[column] = MIN(widths.of[column], widest);
    return widths;
}

static struct widths fit(const struct text_table *table, struct screen screen)
{
    struct widths widths = measure(table);
    size_t widest = screen.width == ANY_WIDTH ? WIDEST_ALIGNED : screen.width;
    do
        widths = narrowed(table, widths, widest);
    while (!widths_fit(table, &widths, screen) && widest-- > NARROWEST_TEXT);
    return widths;
}

struct printer {
    struct buffer *out;
    struct screen screen;
    size_t gap;
    struct buffer scratch;
    size_t used;    /* columns of this line */
    size_t padding; /* that is owed before any more text, so that no line ends in spaces */
    bool owes_line; /* before that padding */
};

static void printer_free(struct printer *printer)
{
    printer->out->failed |= printer->scratch.failed;
    buffer_free(&printer->scratch);
}

static void print_piece(struct printer *printer, struct span text, enum tint tint)
{
    if (!text.size)
        return;
    buffer_add_text(printer->out, printer->owes_line ? "\n" : "");
    printer->owes_line = false;
    buffer_add_repeated(printer->out, ' ', printer->padding);
    print_tinted(printer->out, text, tint, printer->screen);
    printer->used += printer->padding + text_width(text);
    printer->padding = 0;
}

static void print_aligned(struct printer *printer, struct span text, enum tint tint,
                          enum column_kind kind, size_t width)
{
    printer->scratch.size = 0;
    print_shortened(&printer->scratch, text,
                    printer->screen.width == ANY_WIDTH ? ANY_WIDTH : width);
    text = buffer_span(&printer->scratch);
    size_t spare = width - MIN(text_width(text), width);
    printer->padding += kind == COLUMN_NUMBER ? spare : 0;
    print_piece(printer, text, tint);
    printer->padding += (kind == COLUMN_NUMBER ? 0 : spare) + printer->gap;
}

static void print_name(struct printer *printer, struct span text, enum tint tint, size_t width)
{
    size_t start = printer->used + printer->padding;
    size_t room = printer->screen.width - MIN(start, printer->screen.width - NARROWEST_TEXT);
    bool is_too_long = text_width(text) > width && printer->screen.width != ANY_WIDTH;
    print_aligned(printer, text, tint, COLUMN_NAME, is_too_long ? room : width);
    if (is_too_long) {
        printer->owes_line = true;
        printer->used = 0;
        printer->padding = start + width + printer->gap;
    }
}

static void print_prose(struct printer *printer, struct span text, enum tint tint)
{
    if (!text.size ||
        printer->used + printer->padding + text_width(text) <= printer->screen.width) {
        print_piece(printer, text, tint);
        return;
    }
    struct screen indented = {.width = printer->screen.width - PROSE_INDENT};
    printer->scratch.size = 0;
    print_wrapped(&printer->scratch, text, 0, indented);
    struct span lines = buffer_span(&printer->scratch);
    struct span line;
    for (size_t at = 0; at < lines.size && span_next_part(lines, '\n', &at, &line);) {
        printer->owes_line = true;
        printer->padding = PROSE_INDENT;
        print_piece(printer, line, tint);
    }
}

void print_table(struct buffer *out, const struct text_table *table, struct screen screen)
{
    AUTO(printer_free)
    struct printer printer = {.out = out, .screen = screen, .gap = gap_in(table)};
    struct widths widths = fit(table, screen);
    out->failed |= table->text.failed || table->cells.failed;
    for (size_t n = 0; n < cell_count(table); n++) {
        const struct cell *cell = cell_at(table, n);
        struct span text = text_between(table, n, cell->end);
        enum column_kind kind = table->kinds[cell->column];
        if (is_heading(cell))
            print_aligned(&printer, text, cell->tint, COLUMN_TEXT, MIN(cell->width, screen.width));
        else if (kind == COLUMN_PROSE)
            print_prose(&printer, text, cell->tint);
        else if (kind == COLUMN_NAME)
            print_name(&printer, text, cell->tint, widths.of[cell->column]);
        else if (widths.of[cell->column])
            print_aligned(&printer, text, cell->tint, kind, widths.of[cell->column]);
        if (cell->ends_row) {
            buffer_add_char(out, '\n');
            printer.used = 0;
            printer.padding = 0;
            printer.owes_line = false;
        }
    }
}
