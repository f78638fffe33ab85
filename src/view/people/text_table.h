/* Aligns cells in columns, and fits those to a screen. */
#pragma once

#include "view/people/screen.h"

#define MOST_COLUMNS 8

enum column_kind {
    COLUMN_TEXT,   /* where the screen is too narrow, the widest of these is shortened */
    COLUMN_NAME,   /* is narrowed as text is, but what is too long gets a line to itself */
    COLUMN_NUMBER, /* aligned right */
    COLUMN_PROSE,  /* the last; what does not fit goes below its row */
};

/* Set what is wanted of the first three, and zero the rest. Write each cell into `text`, and then
 * end it. */
struct text_table {
    enum column_kind kinds[MOST_COLUMNS];
    size_t prose_room; /* that text is shortened to leave */
    bool is_tight;     /* one space parts the columns, and not two */
    struct buffer text;
    struct buffer cells;
    size_t next_column;
};

void text_table_free(struct text_table *table);

void end_cell(struct text_table *table, enum tint tint);
void add_cell(struct text_table *table, const char *text, enum tint tint);

/* A row may leave out its last cells. One of a single cell is a heading, and may be of any width.
 */
void end_row(struct text_table *table);

/* A row that names the columns. The list ends in NULL. */
void add_titles(struct text_table *table, const char *const *titles);

/* Whether print_table would shorten nothing. */
bool table_fits(const struct text_table *table, struct screen screen);

void print_table(struct buffer *out, const struct text_table *table, struct screen screen);
