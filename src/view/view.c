#include "view/view.h"

#include "base/thread.h"

bool view_open(struct view_file *file, const struct view *view, const struct subject *subject,
               struct error *error)
{
    *file =
        (struct view_file){.view = view, .subject = *subject, .lock = PTHREAD_MUTEX_INITIALIZER};
    file->subject.variant = view->variant;
    if (view->size)
        return view->size(&file->subject, &file->size, error);
    file->is_rendered =
        view->render(&file->subject, &file->rendered, error) && buffer_ok(&file->rendered, error);
    file->size = file->rendered.size;
    return file->is_rendered;
}

void view_close(struct view_file *file)
{
    buffer_free(&file->rendered);
    pthread_mutex_destroy(&file->lock);
}

static bool render_padded(struct view_file *file, struct error *error)
{
    struct buffer *text = &file->rendered;
    buffer_free(text);
    if (!file->view->render(&file->subject, text, error) || !buffer_ok(text, error))
        return false;
    if (text->size > file->size)
        return fail(error, ERROR_IO, "a file of %s outgrew its size; please report this as a bug",
                    file->subject.model->source);
    char last = text->data[--text->size];
    buffer_add_repeated(text, ' ', file->size - text->size - 1);
    buffer_add_char(text, last);
    return buffer_ok(text, error);
}

bool view_read(struct view_file *file, uint64_t offset, void *out, size_t size, struct error *error)
{
    if (!size)
        return true;
    const struct model *model = file->subject.model;
    if (file->view->quotes_graph && model->graphs.path &&
        !model_verify_file(model, model->graphs.path, error))
        return false;
    if (file->view->read)
        return file->view->read(&file->subject, window_on(offset, out, size), error);
    HOLD(&file->lock);
    if (!file->is_rendered && !(file->is_rendered = render_padded(file, error)))
        return false;
    memcpy(out, file->rendered.data + offset, size);
    return true;
}
