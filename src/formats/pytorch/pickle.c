/* The opcodes, under the names that Python's pickletools module describes them by. */
#include "formats/pytorch/pickle.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/pytorch/pickle_machine.h"

#include <endian.h>
#include <errno.h>

#define OPCODE_STOP '.'
#define STEPS_PER_CHECK 4096

struct opcode {
    bool (*run)(struct machine *machine, enum py_kind kind, uint64_t operand);
    enum py_kind kind; /* of what it makes or changes */
    uint8_t width;     /* of the operand that follows it */
    uint8_t operand;   /* if none follows */
};

static bool ignore(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return true;
}

static bool mark(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return machine_mark(machine);
}

static bool discard(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped popped;
    return machine_pop(machine, machine_is_at_mark(machine) ? TO_MARK : operand, &popped);
}

static bool duplicate(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    machine_keep_values(machine);
    return machine_push(machine, machine_top(machine));
}

static bool push_scalar(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct py_value scalar = {kind, .integer = (int64_t)operand};
    if (kind != PY_INTEGER || operand >= COUNT_OF(machine->small_integers))
        return machine_push(machine, machine_value(machine, scalar));
    if (!machine->small_integers[operand]) {
        machine->small_integers[operand] = machine_value(machine, scalar);
        machine_keep_values(machine);
    }
    return machine_push(machine, machine->small_integers[operand]);
}

static bool push_int32(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return push_scalar(machine, PY_INTEGER, (uint64_t)(int32_t)operand);
}

static bool push_double(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return push_scalar(machine, PY_REAL, be64toh(operand));
}

/* In two's complement, of any size. */
static bool push_long(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    if (operand > LIMIT_NAME_BYTES)
        return reader_over_limit(&machine->reader, LIMIT_NAME_BYTES, "bytes in an integer");
    const uint8_t *bytes = (const uint8_t *)machine_take(machine, operand);
    if (!bytes)
        return false;
    if (operand <= sizeof(uint64_t)) {
        uint64_t bits = operand && bytes[operand - 1] & 0x80 ? UINT64_MAX : 0;
        memcpy(&bits, bytes, operand);
        return push_scalar(machine, PY_INTEGER, bits);
    }
    AUTO(buffer_free) struct buffer text = {0};
    buffer_add_text(&text, "0x");
    for (size_t i = operand; i--;)
        buffer_printf(&text, "%02x", bytes[i]);
    return buffer_ok(&text, machine->reader.error) &&
           machine_push(machine, machine_string(machine, PY_LITERAL, buffer_span(&text)));
}

/* A long one is most likely an array's data. */
static bool push_string(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    uint64_t offset = machine->offset;
    struct py_value *string = NULL;
    if (operand <= LIMIT_NAME_BYTES) {
        const char *bytes = machine_take(machine, operand);
        string = bytes ? machine_string(machine, kind, (struct span){bytes, operand}) : NULL;
    } else if (machine_skip(machine, operand)) {
        string = machine_value(machine, (struct py_value){kind, .string.size = operand});
    }
    if (string)
        string->string.offset = offset;
    return machine_push(machine, string);
}

static bool parse_decimal(struct buffer *line, uint64_t *number)
{
    char *end;
    const char *text = buffer_text(line);
    errno = 0;
    *number = (uint64_t)strtoll(text, &end, 10);
    return !errno && end != text && (!*end || *end == 'L');
}

/* Integers are written as text by later protocols too. All else is left as it stands, since
 * torch.save cannot use protocol 0. */
static bool push_line(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    AUTO(buffer_free) struct buffer line = {0};
    uint64_t number;
    if (!machine_take_line(machine, &line))
        return false;
    if (kind != PY_INTEGER || !parse_decimal(&line, &number))
        return machine_push(machine, machine_string(machine, PY_LITERAL, buffer_span(&line)));
    bool is_bool = span_is(buffer_span(&line), "00") || span_is(buffer_span(&line), "01");
    return push_scalar(machine, is_bool ? PY_BOOL : PY_INTEGER, number);
}

static struct py_value *collect(struct machine *machine, enum py_kind kind, struct popped popped)
{
    return machine_fill(machine, machine_value(machine, (struct py_value){kind}), popped);
}

static bool push_container(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped popped;
    return machine_pop(machine, operand, &popped) &&
           machine_push(machine, collect(machine, kind, popped));
}

static bool extend(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped popped;
    struct py_value *target = machine_pop(machine, operand, &popped) ? machine_top(machine) : NULL;
    if (!target)
        return false;
    if (target->kind == PY_OBJECT && !target->object->contents)
        return (target->object->contents = collect(machine, kind, popped));
    return py_is(py_contents(target), kind)
               ? machine_fill(machine, py_contents(target), popped) != NULL
               : machine_damaged(machine, "a pickle adds items to what cannot hold them");
}

static struct py_value *take_global(struct machine *machine)
{
    AUTO(buffer_free) struct buffer module = {0};
    AUTO(buffer_free) struct buffer name = {0};
    if (!machine_take_line(machine, &module) || !machine_take_line(machine, &name))
        return NULL;
    return machine_global(machine, buffer_span(&module), buffer_span(&name));
}

static bool push_global(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return machine_push(machine, take_global(machine));
}

static struct span name_part(const struct py_value *part)
{
    if (part->kind == PY_LITERAL)
        return (struct span){part->string.data, part->string.size};
    return py_text(part).size ? py_text(part) : SPAN("<computed>");
}

static bool push_stack_global(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped parts;
    return machine_pop(machine, 2, &parts) &&
           machine_push(machine, machine_global(machine, name_part(parts.items[0]),
                                                name_part(parts.items[1])));
}

/* Its name is in a registry of the program that loads it. */
static bool push_extension(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return machine_push(machine, machine_global(machine, SPAN("copyreg"), SPAN("<extension>")));
}

static bool call(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped popped;
    return machine_pop(machine, operand, &popped) &&
           machine_push_call(machine, popped.items[0], popped.items[1]);
}

static bool instantiate(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    machine->before_disposable = *machine->arena;
    if (!call(machine, kind, operand))
        return false;
    machine->disposable = machine_top(machine);
    return true;
}

static bool call_named(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped arguments;
    struct py_value *callable = take_global(machine);
    return callable && machine_pop(machine, TO_MARK, &arguments) &&
           machine_push_call(machine, callable, collect(machine, PY_LIST, arguments));
}

static bool call_marked(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped all;
    if (!machine_top(machine) || !machine_pop(machine, TO_MARK, &all))
        return false;
    struct popped arguments = {all.items + 1, all.count - 1};
    return machine_push_call(machine, all.items[0], collect(machine, PY_LIST, arguments));
}

/* The object is on top of the stack. */
static bool offer_record(struct machine *machine, struct py_value *object)
{
    struct py_value number = {.kind = PY_INTEGER, .integer = -1};
    struct record_taker taker = machine->taker;
    if (!taker.take(taker.context, object, &number.integer, machine->reader.error))
        return false;
    if (number.integer < 0)
        return true;
    if (object != machine->disposable) {
        *object = number;
        return true;
    }
    struct popped popped;
    machine->disposable = NULL;
    arena_rewind(machine->arena, &machine->before_disposable);
    return machine_pop(machine, 1, &popped) &&
           machine_push(machine, machine_value(machine, number));
}

/* What is set on plain data, such as the versions on a state dict, is dropped. */
static bool set_state(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped state;
    struct py_value *target = machine_pop(machine, 1, &state) ? machine_top(machine) : NULL;
    if (!target || target->kind != PY_OBJECT)
        return target;
    target->object->state = state.items[0];
    return !machine->taker.take || offer_record(machine, target);
}

static bool push_persistent(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct popped id;
    if (!machine_pop(machine, 1, &id))
        return false;
    struct py_value *reference =
        machine_value(machine, (struct py_value){PY_PERSISTENT, .id = id.items[0]});
    machine_keep_values(machine);
    if (reference)
        buffer_add(machine->references, (const void *)&reference, sizeof(struct py_value *));
    return machine_push(machine, reference) &&
           buffer_ok(machine->references, machine->reader.error);
}

static size_t memo_length(const struct machine *machine)
{
    return BUFFER_COUNT(&machine->memo, struct py_value *);
}

/* Where a slot lies in the memo. False if it has no place, since it is never fetched. */
static bool find_slot(const struct machine *machine, uint64_t slot, uint64_t *place)
{
    *place = slot;
    return !machine->taker.take || fetched_slots_find(&machine->fetched, slot, place);
}

static bool put(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    /* Picklers number their values in turn, and each takes a byte or more. */
    if (operand > machine->offset + UINT8_MAX)
        return machine_damaged(machine, "a pickle numbers more values than it has made");
    struct py_value *value = machine_top(machine);
    uint64_t place;
    machine->slot_count = MAX(machine->slot_count, operand + 1);
    if (!find_slot(machine, operand, &place))
        return value;
    machine_keep_values(machine);
    uint64_t missing = place < memo_length(machine) ? 0 : place + 1 - memo_length(machine);
    if (!value || !machine_has_room(machine, missing * sizeof(struct py_value *)))
        return false;
    buffer_add_repeated(&machine->memo, 0, missing * sizeof(struct py_value *));
    if (!buffer_ok(&machine->memo, machine->reader.error))
        return false;
    BUFFER_ITEMS(&machine->memo, struct py_value *)[place] = value;
    return true;
}

static bool put_next(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    return put(machine, kind, machine->slot_count);
}

static bool get(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    struct py_value **memo = BUFFER_ITEMS(&machine->memo, struct py_value *);
    uint64_t place;
    if (!find_slot(machine, operand, &place) || place >= memo_length(machine) || !memo[place])
        return machine_damaged(machine, "a pickle refers to a value that it has not made");
    bool can_be_filled = py_contents(memo[place]) || memo[place]->kind == PY_OBJECT;
    if (can_be_filled)
        machine_keep_values(machine);
    return machine_push(machine, memo[place]);
}

/* PUT if the operand is 1, or else GET. */
static bool use_memo_by_line(struct machine *machine, enum py_kind kind, uint64_t operand)
{
    AUTO(buffer_free) struct buffer line = {0};
    uint64_t index;
    if (!machine_take_line(machine, &line))
        return false;
    if (!parse_decimal(&line, &index) || index > UINT32_MAX)
        return machine_damaged(machine, "a pickle has a malformed number");
    return (operand ? put : get)(machine, kind, index);
}

/* clang-format off */
static const struct opcode opcodes[UINT8_MAX + 1] = {
    [0x80] = {ignore, .width = 1},                         /* PROTO */
    [0x95] = {ignore, .width = 8},                         /* FRAME */
    ['(']  = {mark},                                       /* MARK */
    ['0']  = {discard, .operand = 1},                      /* POP */
    ['1']  = {discard, .operand = TO_MARK},                /* POP_MARK */
    ['2']  = {duplicate},                                  /* DUP */

    ['N']  = {push_scalar, PY_NONE},                       /* NONE */
    [0x88] = {push_scalar, PY_BOOL, .operand = true},      /* NEWTRUE */
    [0x89] = {push_scalar, PY_BOOL, .operand = false},     /* NEWFALSE */
    ['K']  = {push_scalar, PY_INTEGER, .width = 1},        /* BININT1 */
    ['M']  = {push_scalar, PY_INTEGER, .width = 2},        /* BININT2 */
    ['J']  = {push_int32, .width = 4},                     /* BININT */
    [0x8A] = {push_long, .width = 1},                      /* LONG1 */
    [0x8B] = {push_long, .width = 4},                      /* LONG4 */
    ['G']  = {push_double, .width = 8},                    /* BINFLOAT */
    ['I']  = {push_line, PY_INTEGER},                      /* INT */
    ['L']  = {push_line, PY_INTEGER},                      /* LONG */
    ['F']  = {push_line, PY_LITERAL},                      /* FLOAT */
    ['S']  = {push_line, PY_LITERAL},                      /* STRING */
    ['V']  = {push_line, PY_LITERAL},                      /* UNICODE */
    ['P']  = {push_line, PY_LITERAL},                      /* PERSID */

    ['U']  = {push_string, PY_TEXT, .width = 1},           /* SHORT_BINSTRING */
    ['T']  = {push_string, PY_TEXT, .width = 4},           /* BINSTRING */
    [0x8C] = {push_string, PY_TEXT, .width = 1},           /* SHORT_BINUNICODE */
    ['X']  = {push_string, PY_TEXT, .width = 4},           /* BINUNICODE */
    [0x8D] = {push_string, PY_TEXT, .width = 8},           /* BINUNICODE8 */
    ['C']  = {push_string, PY_BYTES, .width = 1},          /* SHORT_BINBYTES */
    ['B']  = {push_string, PY_BYTES, .width = 4},          /* BINBYTES */
    [0x8E] = {push_string, PY_BYTES, .width = 8},          /* BINBYTES8 */
    [0x96] = {push_string, PY_BYTES, .width = 8},          /* BYTEARRAY8 */

    [']']  = {push_container, PY_LIST},                    /* EMPTY_LIST */
    [')']  = {push_container, PY_LIST},                    /* EMPTY_TUPLE */
    [0x8F] = {push_container, PY_LIST},                    /* EMPTY_SET */
    ['}']  = {push_container, PY_DICT},                    /* EMPTY_DICT */
    [0x85] = {push_container, PY_LIST, .operand = 1},      /* TUPLE1 */
    [0x86] = {push_container, PY_LIST, .operand = 2},      /* TUPLE2 */
    [0x87] = {push_container, PY_LIST, .operand = 3},      /* TUPLE3 */
    ['t']  = {push_container, PY_LIST, .operand = TO_MARK}, /* TUPLE */
    ['l']  = {push_container, PY_LIST, .operand = TO_MARK}, /* LIST */
    [0x91] = {push_container, PY_LIST, .operand = TO_MARK}, /* FROZENSET */
    ['d']  = {push_container, PY_DICT, .operand = TO_MARK}, /* DICT */
    ['a']  = {extend, PY_LIST, .operand = 1},              /* APPEND */
    ['e']  = {extend, PY_LIST, .operand = TO_MARK},        /* APPENDS */
    [0x90] = {extend, PY_LIST, .operand = TO_MARK},        /* ADDITEMS */
    ['s']  = {extend, PY_DICT, .operand = 2},              /* SETITEM */
    ['u']  = {extend, PY_DICT, .operand = TO_MARK},        /* SETITEMS */

    ['c']  = {push_global},                                /* GLOBAL */
    [0x93] = {push_stack_global},                          /* STACK_GLOBAL */
    [0x82] = {push_extension, .width = 1},                 /* EXT1 */
    [0x83] = {push_extension, .width = 2},                 /* EXT2 */
    [0x84] = {push_extension, .width = 4},                 /* EXT4 */
    ['R']  = {call, .operand = 2},                         /* REDUCE */
    [0x81] = {instantiate, .operand = 2},                  /* NEWOBJ */
    [0x92] = {call, .operand = 3},                         /* NEWOBJ_EX */
    ['i']  = {call_named},                                 /* INST */
    ['o']  = {call_marked},                                /* OBJ */
    ['b']  = {set_state},                                  /* BUILD */
    ['Q']  = {push_persistent},                            /* BINPERSID */

    ['q']  = {put, .width = 1},                            /* BINPUT */
    ['r']  = {put, .width = 4},                            /* LONG_BINPUT */
    [0x94] = {put_next},                                   /* MEMOIZE */
    ['h']  = {get, .width = 1},                            /* BINGET */
    ['j']  = {get, .width = 4},                            /* LONG_BINGET */
    ['p']  = {use_memo_by_line, .operand = 1},             /* PUT */
    ['g']  = {use_memo_by_line, .operand = 0},             /* GET */
};
/* clang-format on */

/* Takes the next opcode and its operand. Sets NULL at the end of the pickle. */
static bool take_opcode(struct machine *machine, const struct opcode **opcode, uint64_t *operand)
{
    machine->opcode_offset = machine->offset;
    const uint8_t *code = (const uint8_t *)machine_take(machine, 1);
    if (!code)
        return false;
    *opcode = *code == OPCODE_STOP ? NULL : &opcodes[*code];
    if (!*opcode)
        return true;
    if (!(*opcode)->run)
        return machine_damaged(machine, "a pickle has an unknown opcode");
    *operand = (*opcode)->operand;
    if (!(*opcode)->width)
        return true;
    const char *bytes = machine_take(machine, (*opcode)->width);
    if (bytes)
        memcpy(operand, bytes, (*opcode)->width);
    return bytes;
}

static bool run_opcode(struct machine *machine, const struct opcode *opcode, uint64_t operand)
{
    return opcode->run(machine, opcode->kind, operand) && machine_has_room(machine, 0);
}

/* Passes over an opcode, and notes the slot that it fetches. Protocol 0, which names slots in
 * text, is not followed. */
static bool scan_opcode(struct machine *machine, const struct opcode *opcode, uint64_t operand)
{
    if (opcode->run == get && operand < machine->offset + UINT8_MAX)
        fetched_slots_add(&machine->fetched, operand);
    if (opcode->run == push_string || opcode->run == push_long)
        return machine_skip(machine, operand);
    bool has_name = opcode->run == push_global || opcode->run == call_named;
    bool has_line = opcode->run == push_line || opcode->run == use_memo_by_line;
    if (!has_name && !has_line)
        return true;
    AUTO(buffer_free) struct buffer lines = {0};
    if (has_name && !machine_take_line(machine, &lines))
        return false;
    return machine_take_line(machine, &lines);
}

void pickles_free(struct pickles *pickles)
{
    arena_free(&pickles->arena);
    buffer_free(&pickles->imports);
    buffer_free(&pickles->references);
}

bool pickles_spend(struct pickles *pickles, uint64_t steps, const char *path, struct error *error)
{
    if (!range_fits(pickles->steps, steps, LIMIT_PICKLE_STEPS))
        return fail_over_limit(error, path, LIMIT_PICKLE_STEPS, "steps in its pickle");
    bool is_due = pickles->steps % STEPS_PER_CHECK + steps >= STEPS_PER_CHECK;
    pickles->steps += steps;
    return !is_due || keep_going(error);
}

struct py_value *pickle_load(struct pickles *pickles, const struct source *source, uint64_t *offset,
                             struct error *error)
{
    AUTO(machine_free)
    struct machine machine = {reader_on(source, error), &pickles->arena, &pickles->imports,
                              &pickles->references, .offset = *offset};
    const struct opcode *opcode;
    uint64_t operand = 0;
    while (pickles_spend(pickles, 1, source->path, error) &&
           take_opcode(&machine, &opcode, &operand)) {
        if (!opcode) {
            *offset = machine.offset;
            return machine_top(&machine);
        }
        if (!run_opcode(&machine, opcode, operand))
            break;
    }
    return NULL;
}

static bool pass_through(struct machine *machine,
                         bool (*visit)(struct machine *, const struct opcode *, uint64_t))
{
    const struct opcode *opcode;
    uint64_t operand = 0;
    machine->offset = 0;
    while (take_opcode(machine, &opcode, &operand)) {
        if (!opcode)
            return true;
        if (!visit(machine, opcode, operand))
            break;
    }
    return false;
}

struct py_value *pickle_load_records(struct pickles *pickles, const struct source *source,
                                     struct record_taker taker, struct error *error)
{
    AUTO(machine_free)
    struct machine machine = {.reader = reader_on(source, error),
                              .arena = &pickles->arena,
                              .imports = &pickles->imports,
                              .references = &pickles->references,
                              .taker = taker};
    if (!pass_through(&machine, scan_opcode) || !buffer_ok(&machine.fetched.groups, error))
        return NULL;
    fetched_slots_number(&machine.fetched);
    return pass_through(&machine, run_opcode) ? machine_top(&machine) : NULL;
}
