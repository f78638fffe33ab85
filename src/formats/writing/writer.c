#include "formats/writing/writer.h"

struct tensor_edit *edit_entry_of(const struct model_edit *edit, const struct tensor *tensor)
{
    if (tensor->set->memo != edit->set->memo)
        return NULL;
    size_t first = tensor->set == edit->set ? 0 : edit->set->count;
    return &edit->tensors[first + tensor_number(tensor)];
}

void edit_note(struct model_edit *edit, const char *format, ...)
{
    struct error note;
    va_list values;
    va_start(values, format);
    error_set_list(&note, ERROR_NONE, format, values);
    va_end(values);
    problems_report(&edit->notes, SEVERITY_NOTE, problem_of_error(note.code), NULL, "%s",
                    note.message);
}
