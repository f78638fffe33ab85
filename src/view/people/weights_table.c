#include "view/people/weights_table.h"

#include "model/names/natural.h"
#include "view/people/figures.h"
#include "view/people/text_table.h"

#define TABLE_COLUMNS                                                                              \
    {                                                                                              \
        COLUMN_NAME, COLUMN_TEXT, COLUMN_NUMBER, COLUMN_NUMBER, COLUMN_NUMBER, COLUMN_NUMBER,      \
            COLUMN_TEXT                                                                            \
    }

struct table_style {
    bool has_headings;
    bool is_tight;
    size_t bars;
};

/* The first that fits the screen is taken, or else the last. */
static const struct table_style styles[] = {{.bars = 16},
                                            {.bars = 12},
                                            {.has_headings = true, .bars = 16},
                                            {.has_headings = true, .bars = 12},
                                            {.has_headings = true, .is_tight = true, .bars = 8}};

static void print_bars(struct buffer *out, const struct portrait *portrait, size_t count)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    unsigned heights[PORTRAIT_BINS];
    bar_heights(portrait, count, COUNT_OF(bars) - 1, heights);
    for (size_t i = 0; i < count; i++)
        buffer_add_text(out, bars[heights[i]]);
}

static void add_picture(struct text_table *table, const struct portrait *portrait, size_t bars)
{
    const struct statistics *statistics = &portrait->statistics;
    if (is_alarming(portrait) || is_all_zeros(statistics)) {
        print_portrait_mark(&table->text, portrait);
        end_cell(table, is_alarming(portrait) ? TINT_RED : TINT_YELLOW);
    } else if (statistics->min < statistics->max) {
        print_bars(&table->text, portrait, bars);
        end_cell(table, TINT_BLUE);
    } else {
        add_cell(table, statistics->finite > 1 ? "constant" : "", TINT_FAINT);
    }
}

static void add_weight(struct text_table *table, const struct outline_entry *entry,
                       const struct portrait *portrait, size_t bars)
{
    struct figure figures[PORTRAIT_FIGURES];
    portrait_figures(portrait, figures);
    shape_print(&table->text, entry->tensor->shape);
    end_cell(table, TINT_FAINT);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        add_cell(table, figures[i].text, TINT_NONE);
    if (portrait->has_numbers || portrait->failure)
        add_picture(table, portrait, bars);
    else
        add_cell(table, dtype_name(entry->tensor->dtype).text, TINT_FAINT);
}

static void fill_table(struct text_table *table, const struct portraits *portraits,
                       struct folded_names names, struct table_style style)
{
    AUTO(buffer_free) struct buffer list = {0};
    if (style.has_headings)
        add_headed_rows(&list, names);
    for (size_t i = 0; !style.has_headings && i < names.count; i++)
        buffer_add(&list, &(struct headed_row){.name = names.items[i]}, sizeof(struct headed_row));
    table->cells.failed |= list.failed;

    add_titles(table, WORDS("name", "shape", "min", "max", "mean", "std"));
    for (size_t i = 0; i < BUFFER_COUNT(&list, struct headed_row); i++) {
        const struct headed_row *row = &BUFFER_ITEMS(&list, struct headed_row)[i];
        const struct outline_entry *entry = entry_of(&row->name, 0);
        buffer_add_repeated(&table->text, ' ', 2 * (size_t)row->depth);
        buffer_add_span(&table->text, row->name.text);
        end_cell(table, row->children ? TINT_BOLD : TINT_NONE);
        if (!row->children)
            add_weight(table, entry, portrait_of(portraits, entry), style.bars);
        end_row(table);
    }
}

static void print_fitted(struct buffer *out, const struct portraits *portraits,
                         struct folded_names names, struct screen screen)
{
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        AUTO(text_table_free) struct text_table table = {.kinds = TABLE_COLUMNS};
        table.is_tight = styles[i].is_tight;
        fill_table(&table, portraits, names, styles[i]);
        if (table_fits(&table, screen) || i + 1 == COUNT_OF(styles)) {
            print_table(out, &table, screen);
            return;
        }
    }
}

struct totals {
    uint64_t elements;
    size_t not_finite;
    size_t all_zeros;
    size_t unreadable;
    size_t without_figures;
    size_t dequantized;
    size_t undecoded;
};

static struct totals add_up(const struct portraits *portraits, struct folded_names names)
{
    struct totals totals = {0};
    for (size_t i = 0; i < names.count; i++) {
        const struct outline_entry *entry = entry_of(&names.items[i], 0);
        const struct portrait *portrait = portrait_of(portraits, entry);
        if (!entry->tied_to.size)
            totals.elements = add_elements(totals.elements, entry->tensor->elements);
        totals.not_finite += portrait->statistics.nan || portrait->statistics.inf;
        totals.all_zeros += is_all_zeros(&portrait->statistics);
        totals.unreadable += portrait->failure != NULL;
        totals.without_figures += !portrait->has_numbers && !portrait->failure;
        totals.dequantized += entry->tensor->quantization && !entry->tensor->undecoded;
        totals.undecoded += entry->tensor->undecoded != UNDECODED_NO;
    }
    return totals;
}

static void print_count(struct buffer *out, size_t count, const char *what)
{
    if (count)
        buffer_printf(out, "; %s %s", group_digits(count).text, what);
}

static void print_totals(struct buffer *out, struct totals totals, size_t count, bool of_all)
{
    buffer_printf(out, "%s %s%s, %s %s%s", group_digits(count).text, of_all ? "tensor" : "weight",
                  plural(count), brief_count(totals.elements).text,
                  of_all ? "element" : "parameter", plural(totals.elements));
    if (!totals.not_finite && !totals.unreadable && !totals.without_figures && !totals.undecoded)
        buffer_add_text(out, "; no NaN or Inf");
    print_count(out, totals.not_finite, "with NaN or Inf");
    print_count(out, totals.all_zeros, "all zeros");
    print_count(out, totals.unreadable, "unreadable");
    print_count(out, totals.without_figures, "of a type without figures");
    print_count(out, totals.dequantized, "shown dequantized");
    print_count(out, totals.undecoded, "quantized in a way that smfs cannot undo, shown as stored");
    buffer_add_text(out, ".\n");
}

/* Each entry stands alone, since no two have the same figures. */
static bool list_names(const struct outline_entries *entries, bool of_all,
                       struct folded_names *names, struct arena *arena, struct error *error)
{
    struct foldable *members = ARENA_NEW(arena, struct foldable, entries->count, error);
    struct folded_name *items = ARENA_NEW(arena, struct folded_name, entries->count, error);
    if (!members || !items)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < entries->count; i++)
        if (of_all || entries->items[i].role == ROLE_WEIGHT)
            members[count++] =
                (struct foldable){.name = entries->items[i].path, .item = &entries->items[i]};
    sort_items(members, count, sizeof *members, natural_order);
    for (size_t i = 0; i < count; i++)
        items[i] =
            (struct folded_name){.text = members[i].name, .members = members + i, .count = 1};
    *names = (struct folded_names){.items = items, .count = count};
    return true;
}

bool print_weights_table(struct buffer *out, const struct portraits *portraits, bool of_all,
                         struct screen screen, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer sentence = {0};
    struct folded_names names;
    if (!list_names(portraits->entries, of_all, &names, &scratch, error))
        return false;
    if (names.count) {
        print_fitted(out, portraits, names, screen);
        print_totals(&sentence, add_up(portraits, names), names.count, of_all);
    } else {
        buffer_add_text(&sentence, portraits->entries->count
                                       ? "No weights; --all shows the other tensors."
                                       : "No tensors.");
    }
    print_wrapped(out, buffer_span(&sentence), 0, screen);
    return buffer_ok(&sentence, error);
}
