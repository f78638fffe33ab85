#include "view/people/page_outline.h"

#include "base/escape.h"
#include "model/inner_weights.h"
#include "model/names/placed.h"
#include "view/people/figures.h"

/* A browser takes seconds over more than this. */
#define MOST_LISTED 10000 /* rows of a section, and tensors below all rows */
#define FEWEST_MEMBERS 8  /* that a row lists, in a model that has more tensors than that */
#define BAR_HEIGHT 8

struct page {
    struct buffer *out;
    const struct model *model;
    const struct portraits *portraits; /* or NULL */
    const struct tensor_paths *plots;  /* or NULL */
    size_t most_members;
    struct buffer text;
};

static void page_free(struct page *page)
{
    page->out->failed |= page->text.failed;
    buffer_free(&page->text);
}

/* Takes the page's text, and leaves out an element that would be empty. */
static void put_text(struct page *page, const char *class)
{
    if (!page->text.size)
        return;
    buffer_printf(page->out, "<span class=\"%s\">", class);
    escape(page->out, buffer_span(&page->text), ESCAPE_HTML);
    buffer_add_text(page->out, "</span>");
    page->text.size = 0;
}

static void put_plot(struct page *page, const struct outline_entry *entry)
{
    struct buffer *out = page->out;
    const struct tensor *tensor = entry->tensor;
    if (!page->plots || !dtype_is_real_number(tensor_dtype(tensor)) || tensor->fault ||
        is_inner_weight(page->model, tensor)) {
        buffer_add_text(out, "<div class=\"note\">");
        escape(out, entry->path, ESCAPE_HTML);
        buffer_add_text(out, " has no plot</div>\n");
        return;
    }
    struct span path = path_of_tensor(page->plots, tensor);
    if (!span_equal(path, entry->path)) /* the plot has that for its title */
        buffer_add_span(&page->text, entry->path);
    put_text(page, "note");
    buffer_add_text(out, "<img loading=\"lazy\" width=\"960\" height=\"460\" src=\"plots/");
    escape(out, path, ESCAPE_URL);
    buffer_add_text(out, ".svg\" alt=\"Plot of ");
    escape(out, entry->path, ESCAPE_HTML);
    buffer_add_text(out, "\">\n");
}

static void put_histogram(struct buffer *out, const struct portrait *portrait)
{
    unsigned heights[PORTRAIT_BINS / 2];
    bar_heights(portrait, COUNT_OF(heights), BAR_HEIGHT, heights);
    buffer_printf(out, "<svg viewBox=\"0 0 %zu %d\" preserveAspectRatio=\"none\"><path d=\"M0 %d",
                  COUNT_OF(heights), BAR_HEIGHT, BAR_HEIGHT);
    for (size_t i = 0; i < COUNT_OF(heights); i++)
        buffer_printf(out, "V%uh1", BAR_HEIGHT - heights[i]);
    buffer_printf(out, "V%dz\"/></svg>", BAR_HEIGHT);
}

static void put_figures(struct page *page, const struct outline_entry *entry)
{
    const struct portrait *portrait = portrait_of(page->portraits, entry);
    struct figure figures[PORTRAIT_FIGURES];
    portrait_figures(portrait, figures);
    buffer_add_text(page->out, "<tr><td>");
    escape(page->out, entry->path, ESCAPE_HTML);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        buffer_printf(page->out, "<td>%s", figures[i].text);
    buffer_add_text(page->out, "<td>");
    print_portrait_mark(&page->text, portrait);
    if (!page->text.size && has_figures(portrait))
        put_histogram(page->out, portrait);
    put_text(page, is_alarming(portrait) ? "bad" : "odd");
    buffer_add_char(page->out, '\n');
}

static void put_members(struct page *page, const struct folded_name *name)
{
    size_t listed = MIN(name->count, page->most_members);
    buffer_add_text(page->out, "<div class=\"members\">\n");
    if (page->portraits)
        buffer_add_text(page->out, "<table>\n<tr><th><th>min<th>max<th>mean<th>std<th>\n");
    for (size_t i = 0; i < listed; i++) {
        if (page->portraits)
            put_figures(page, entry_of(name, i));
        else
            put_plot(page, entry_of(name, i));
    }
    buffer_add_text(page->out, page->portraits ? "</table>" : "");
    if (listed < name->count)
        buffer_printf(page->out, "<p class=\"note\">and %s more, %s</p>",
                      group_digits(name->count - listed).text,
                      page->portraits ? "which smtool show lists" : "in plots/");
    buffer_add_text(page->out, "</div>");
}

/* So that a row need not be unfolded to find the one tensor that is spoilt. */
static void put_alarm(struct page *page, const struct folded_name *name)
{
    size_t unreadable = 0;
    size_t not_finite = 0;
    for (size_t i = 0; page->portraits && i < name->count; i++) {
        const struct portrait *portrait = portrait_of(page->portraits, entry_of(name, i));
        unreadable += portrait->failure != NULL;
        not_finite += is_alarming(portrait) && !portrait->failure;
    }
    if (unreadable)
        buffer_printf(&page->text, "%s unreadable", group_digits(unreadable).text);
    put_text(page, "bad");
    if (not_finite)
        buffer_printf(&page->text, "%s with NaN or Inf", group_digits(not_finite).text);
    put_text(page, "bad");
}

static void put_summary(struct page *page, const struct outline_row *row)
{
    const struct folded_name *name = &row->headed.name;
    buffer_add_text(page->out, "<summary>");
    buffer_add_span(&page->text, name->text);
    put_text(page, "name");
    put_alarm(page, name);
    if (row->headed.children) {
        buffer_printf(&page->text, "%s tensors", group_digits(name->count).text);
    } else {
        print_row_remark(&page->text, row);
        put_text(page, tensor_is_damaged(entry_of(name, 0)->tensor) ? "bad" : "note");
        print_tensor_type(&page->text, entry_of(name, 0)->tensor);
    }
    put_text(page, "type");
    buffer_add_text(&page->text, row->elements ? brief_count(row->elements).text : "-");
    put_text(page, "count");
    buffer_add_text(page->out, "</summary>\n");
}

static void put_section(struct page *page, const struct outline_section *section, bool is_open)
{
    struct buffer *out = page->out;
    size_t listed = MIN(section->count, MOST_LISTED);
    buffer_printf(out, "<details%s><summary><h2>%s</h2></summary><div class=\"outline\">\n",
                  is_open ? " open" : "", section->title);
    for (size_t i = 0; i < listed; i++) {
        const struct outline_row *row = &section->rows[i];
        if (row->headed.children)
            buffer_printf(out, "<details class=\"scope\"%s>", row->is_closed ? "" : " open");
        else
            buffer_add_text(out, "<details>");
        put_summary(page, row);
        if (!row->headed.children)
            put_members(page, &row->headed.name);
        unsigned next_depth = i + 1 < listed ? row[1].headed.depth : 0;
        for (unsigned depth = next_depth; depth <= row->headed.depth; depth++)
            buffer_add_text(out, "</details>\n");
    }
    if (listed < section->count)
        buffer_printf(out, "<p class=\"note\">and %s more lines in outline.txt</p>\n",
                      group_digits(section->count - listed).text);
    buffer_add_text(out, "</div></details>\n");
}

static size_t count_listed(const struct outline *outline, size_t most_members)
{
    size_t count = 0;
    for (size_t i = 0; i < outline->count; i++) {
        for (size_t n = 0; n < outline->sections[i].count; n++) {
            const struct headed_row *row = &outline->sections[i].rows[n].headed;
            count += row->children ? 0 : MIN(row->name.count, most_members);
        }
    }
    return count;
}

bool print_page_outline(struct buffer *out, const struct model *model,
                        const struct portraits *portraits, struct error *error)
{
    AUTO(page_free)
    struct page page = {
        .out = out, .model = model, .portraits = portraits, .most_members = MOST_LISTED};
    const struct outline *outline = model_outline(model, error);
    if (!outline)
        return false;
    page.plots = placed_paths(model, error);
    if (!page.plots && !error_is_in_files(error))
        return false;
    while (page.most_members / 2 >= FEWEST_MEMBERS &&
           count_listed(outline, page.most_members) > MOST_LISTED)
        page.most_members /= 2;
    for (size_t i = 0; i < outline->count; i++)
        put_section(&page, &outline->sections[i], i == 0);
    return true;
}
