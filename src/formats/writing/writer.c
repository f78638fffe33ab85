#include "formats/writing/writer.h"

void edit_note(struct model_edit *edit, const char *format, ...)
{
    struct error note;
    va_list values;
    va_start(values, format);
    error_set_list(&note, ERROR_NONE, format, values);
    va_end(values);
    problems_report(&edit->notes, SEVERITY_NOTE, "edit", NULL, "%s", note.message);
}
