#include "view/people/page.h"

#include "base/escape.h"
#include "view/people/figures.h"
#include "view/people/page_outline.h"
#include "view/people/page_style.h"
#include "view/people/summary_text.h"
#include "view/summary.h"
#include "view/views.h"

#define MOST_PROBLEMS_SHOWN 100

/* Should a name ever get past the escaping, the browser still runs and fetches nothing. */
#define POLICY "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' file: data:"

/* Many models have a file of the same name, or a number, and are known by their folder. */
static struct span title_of(const struct model *model)
{
    struct span path = span_of(model->source);
    struct span name = span_after_last(path, '/');
    struct span folder = span_after_last(span_parent(path), '/');
    uint64_t version;
    if (span_to_decimal(name, &version) && folder.size)
        return span_from(path, (size_t)(folder.data - path.data));
    bool is_common = span_starts_with_any(name, WORDS("model.", "pytorch_model.", "saved_model."));
    return is_common && folder.size ? folder : name;
}

static void print_head(struct buffer *out, const struct model *model)
{
    struct span title = title_of(model);
    buffer_add_text(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                         "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                         "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
                         "<link rel=\"icon\" href=\"data:,\">\n<title>");
    escape(out, title, ESCAPE_XML);
    buffer_add_text(out, "</title>\n<style>\n" PAGE_STYLE "</style>\n<h1>");
    escape(out, title, ESCAPE_XML);
    buffer_add_text(out, "</h1>\n");
}

static void print_fact(void *out, const char *label, struct span value)
{
    buffer_printf(out, "<dt>%s<dd>", label);
    escape(out, span_of(show(value).text), ESCAPE_HTML);
    buffer_add_char(out, '\n');
}

static bool print_facts(struct buffer *out, const struct model *model,
                        const struct summary *summary, struct error *error)
{
    const struct tally *weights = &summary->roles[ROLE_WEIGHT].total;
    uint64_t parameters = weights->elements - weights->tied_elements;
    buffer_printf(out, "<p class=\"lead\">%s parameter%s in %s weight%s</p>\n<dl>\n",
                  brief_count(parameters).text, plural(parameters),
                  group_digits(weights->tensors).text, plural(weights->tensors));
    if (!describe_model(model, print_fact, out, error))
        return false;
    buffer_add_text(out, "</dl>\n");
    return true;
}

static void add_message(struct buffer *items, size_t *count, const char *message)
{
    if (++*count > MOST_PROBLEMS_SHOWN)
        return;
    buffer_add_text(items, "<li>");
    escape(items, span_of(message), ESCAPE_HTML);
    buffer_add_char(items, '\n');
}

/* A tensor with a fault is among the model's problems already. */
static void add_value_problems(struct buffer *items, size_t *count,
                               const struct portraits *portraits)
{
    AUTO(buffer_free) struct buffer message = {0};
    for (size_t i = 0; i < portraits->entries->count; i++) {
        const struct outline_entry *entry = &portraits->entries->items[i];
        const struct portrait *portrait = &portraits->items[i];
        bool is_spoilt = portrait->failure || (is_alarming(portrait) && entry->role != ROLE_OTHER);
        if (!is_spoilt || entry->tensor->fault)
            continue;
        message.size = 0;
        buffer_printf(&message, "%s: ", entry->path.data);
        if (portrait->failure)
            buffer_add_text(&message, portrait->failure);
        else
            print_portrait_mark(&message, portrait);
        add_message(items, count, buffer_text(&message));
    }
    items->failed |= message.failed;
}

static void print_problems(struct buffer *out, const struct problems *problems,
                           const struct portraits *portraits)
{
    AUTO(buffer_free) struct buffer items = {0};
    size_t count = 0;
    for (size_t i = 0; i < problems_count(problems); i++)
        add_message(&items, &count, problem_at(problems, i)->message);
    if (portraits)
        add_value_problems(&items, &count, portraits);
    out->failed |= items.failed;
    if (!count)
        return;
    buffer_printf(out, "<section class=\"problems\"><h2>%s problem%s</h2>\n<ul>\n",
                  group_digits(count).text, plural(count));
    buffer_add_span(out, buffer_span(&items));
    if (count > MOST_PROBLEMS_SHOWN)
        buffer_printf(out, "<li>and %s more\n", group_digits(count - MOST_PROBLEMS_SHOWN).text);
    buffer_add_text(out, "</ul></section>\n");
}

/* Takes a part of summary.txt out of the buffer. */
static void print_text_section(struct buffer *out, const char *title, struct buffer *text,
                               bool is_open)
{
    out->failed |= text->failed;
    if (!text->size)
        return;
    buffer_printf(out, "<details%s><summary><h2>%s</h2></summary><pre>", is_open ? " open" : "",
                  title);
    escape(out, buffer_span(text), ESCAPE_HTML);
    buffer_add_text(out, "</pre></details>\n");
    text->size = 0;
}

static bool fits_a_screen(const struct buffer *text)
{
    size_t lines = 0;
    for (size_t i = 0; i < text->size; i++)
        lines += text->data[i] == '\n';
    return lines <= ROWS_ON_A_SCREEN;
}

static bool print_text_sections(struct buffer *out, const struct model *model, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    if (!print_tallies(&text, model, NO_SCREEN, error))
        return false;
    print_text_section(out, "Tensors", &text, true);
    if (!print_signatures(&text, model, NO_SCREEN, error))
        return false;
    print_text_section(out, "Signatures", &text, fits_a_screen(&text));
    if (!print_layers(&text, model, NO_SCREEN, error))
        return false;
    print_text_section(out, "Layers", &text, fits_a_screen(&text));
    return true;
}

bool print_page(struct buffer *out, const struct model *model, const struct portraits *portraits,
                struct error *error)
{
    const struct summary *summary = model_summary(model, error);
    if (!summary)
        return false;
    print_head(out, model);
    if (!print_facts(out, model, summary, error))
        return false;
    print_problems(out, summary->problems, portraits);
    if (!print_text_sections(out, model, error) ||
        !print_page_outline(out, model, portraits, error))
        return false;
    buffer_add_text(out, "</html>\n");
    return true;
}

static bool render_page(const struct subject *subject, struct buffer *out, struct error *error)
{
    return print_page(out, subject->model, NULL, error);
}

const struct view page_view = {.render = render_page, .is_costly = true};
