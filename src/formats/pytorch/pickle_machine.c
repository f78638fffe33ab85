#include "formats/pytorch/pickle_machine.h"

#include "base/limits.h"

#include <inttypes.h>

void machine_free(struct machine *machine)
{
    reader_free(&machine->reader);
    buffer_free(&machine->stack);
    buffer_free(&machine->marks);
    buffer_free(&machine->memo);
    buffer_free(&machine->fetched.groups);
}

bool machine_damaged(struct machine *machine, const char *what)
{
    return reader_damaged(&machine->reader, machine->opcode_offset, what);
}

bool machine_has_room(struct machine *machine, uint64_t extra)
{
    uint64_t used = machine->arena->total + machine->imports->size + machine->references->size +
                    machine->stack.size + machine->marks.size + machine->memo.size;
    return range_fits(used, extra, LIMIT_PICKLE_BYTES) ||
           reader_over_limit(&machine->reader, LIMIT_PICKLE_BYTES, "bytes of Python values");
}

bool machine_skip(struct machine *machine, uint64_t size)
{
    const struct source *source = machine->reader.source;
    if (!range_fits(machine->offset, size, source->size))
        return fail(machine->reader.error, ERROR_DAMAGED,
                    "%s is cut short inside its pickle: it holds %" PRIu64 " of %" PRIu64
                    " bytes or more; " COPY_AGAIN,
                    source->path, source->size, machine->offset + MIN(size, INT64_MAX));
    machine->offset += size;
    return true;
}

const char *machine_take(struct machine *machine, size_t size)
{
    if (!machine_skip(machine, size))
        return NULL;
    return size ? reader_view(&machine->reader, machine->offset - size, size) : "";
}

bool machine_take_line(struct machine *machine, struct buffer *line)
{
    for (const char *byte; (byte = machine_take(machine, 1)); buffer_add_char(line, *byte)) {
        if (*byte == '\n')
            return buffer_ok(line, machine->reader.error);
        if (line->size >= LIMIT_NAME_BYTES)
            return reader_over_limit(&machine->reader, LIMIT_NAME_BYTES, "bytes in a line");
    }
    return false;
}

struct py_value *machine_value(struct machine *machine, struct py_value content)
{
    return py_new(content, machine->arena, machine->reader.error);
}

struct py_value *machine_string(struct machine *machine, enum py_kind kind, struct span text)
{
    struct py_value string = {kind, .string = {.size = text.size}};
    string.string.data = arena_copy(machine->arena, text, machine->reader.error);
    return string.string.data ? machine_value(machine, string) : NULL;
}

static struct span python3_module(struct span module)
{
    if (span_is(module, "__builtin__"))
        return SPAN("builtins");
    return span_is(module, "copy_reg") ? SPAN("copyreg") : module;
}

struct py_value *machine_global(struct machine *machine, struct span module, struct span name)
{
    AUTO(buffer_free) struct buffer whole = {0};
    buffer_add_span(&whole, python3_module(module));
    buffer_add_char(&whole, '.');
    buffer_add_span(&whole, name);
    if (!buffer_ok(&whole, machine->reader.error))
        return NULL;
    struct py_value *global = machine_string(machine, PY_GLOBAL, buffer_span(&whole));
    struct span import = py_global(global);
    machine_keep_values(machine);
    BUFFER_PUSH(machine->imports, import);
    return buffer_ok(machine->imports, machine->reader.error) ? global : NULL;
}

bool machine_push(struct machine *machine, struct py_value *value)
{
    buffer_add(&machine->stack, (const void *)&value, sizeof(struct py_value *));
    return value && buffer_ok(&machine->stack, machine->reader.error);
}

bool machine_push_call(struct machine *machine, struct py_value *callable,
                       struct py_value *arguments)
{
    struct error *error = machine->reader.error;
    struct py_value *value =
        callable && arguments ? py_new_object(callable, arguments, machine->arena, error) : NULL;
    return machine_push(machine, value) && py_simplify(value, machine->arena, error);
}

static size_t height(const struct machine *machine)
{
    return BUFFER_COUNT(&machine->stack, struct py_value *);
}

static size_t count_above_mark(const struct machine *machine)
{
    size_t marks = BUFFER_COUNT(&machine->marks, size_t);
    return height(machine) - (marks ? BUFFER_ITEMS(&machine->marks, size_t)[marks - 1] : 0);
}

bool machine_pop(struct machine *machine, uint64_t count, struct popped *popped)
{
    size_t available = count_above_mark(machine);
    bool has_enough = count == TO_MARK ? machine->marks.size > 0 : count <= available;
    if (!has_enough)
        return machine_damaged(machine, "a pickle takes more values than it has made");
    if (count == TO_MARK) {
        machine->marks.size -= sizeof(size_t);
        count = available;
    }
    machine->stack.size -= count * sizeof(struct py_value *);
    popped->items =
        count ? BUFFER_ITEMS(&machine->stack, struct py_value *) + height(machine) : NULL;
    popped->count = count;
    return true;
}

struct py_value *machine_top(struct machine *machine)
{
    if (count_above_mark(machine))
        return BUFFER_ITEMS(&machine->stack, struct py_value *)[height(machine) - 1];
    machine_damaged(machine, "a pickle takes more values than it has made");
    return NULL;
}

bool machine_mark(struct machine *machine)
{
    size_t mark = height(machine);
    BUFFER_PUSH(&machine->marks, mark);
    return buffer_ok(&machine->marks, machine->reader.error);
}

bool machine_is_at_mark(const struct machine *machine)
{
    return !count_above_mark(machine);
}

struct py_value *machine_fill(struct machine *machine, struct py_value *container,
                              struct popped popped)
{
    if (py_is(container, PY_DICT) && popped.count % 2) {
        machine_damaged(machine, "a pickle has a key without a value");
        return NULL;
    }
    bool filled = container && py_append(container, popped.items, popped.count, machine->arena,
                                         machine->reader.error);
    return filled ? container : NULL;
}
