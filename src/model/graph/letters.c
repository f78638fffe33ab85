#include "model/graph/letters.h"

struct value shown_value(const struct lettering *lettering, struct value value)
{
    const struct step *step = &lettering->trace->steps[value.step];
    const struct op_traits *traits = step_traits(step);
    if (!traits || traits->resource_use != RESOURCE_FETCHED || step->input_count != 1)
        return value;
    const struct resource *read = lettering->resources.of_step[step->inputs->step];
    return read && !read->is_changed ? *step->inputs : value;
}

uint32_t shown_inputs(const struct step *step)
{
    if (step->kind != STEP_OP && step->kind != STEP_RECURSION && step->kind != STEP_YIELD)
        return 0;
    /* An assertion's message is full of generated names. */
    const struct op_traits *traits = step_traits(step);
    return traits && traits->is_assertion ? MIN(step->input_count, 1) : step->input_count;
}

/* Whether it changes what a shown step of either trace uses. */
static bool fills_wanted(const struct lettering *lettering, const struct step *step,
                         const struct lettering *wanted)
{
    uint32_t input = step->kind == STEP_OP ? step_traits(step)->resource_input : 0;
    const struct resource *own = input < step->input_count && step_has_effect(step)
                                     ? lettering->resources.of_step[step->inputs[input].step]
                                     : NULL;
    if (!own)
        return false;
    const struct resource *other = resources_find(&wanted->resources, own);
    return lettering->is_shown[own->step - lettering->trace->steps] ||
           (other && wanted->is_shown[other->step - wanted->trace->steps]);
}

static void show_value(struct lettering *lettering, struct value value)
{
    uint32_t step = shown_value(lettering, value).step;
    const struct resource *resource = lettering->resources.of_step[step];
    lettering->is_shown[step] = true;
    if (resource)
        lettering->is_shown[resource->step - lettering->trace->steps] = true;
}

/* The last step of the blocks of each op; of any other step, itself. */
static void find_ends(const struct trace *trace, uint32_t *ends, uint32_t *owners)
{
    uint32_t owner = 0;
    uint32_t closed = 0;
    for (uint32_t i = 0; i < trace->count; i++) {
        enum step_kind kind = trace->steps[i].kind;
        if (kind == STEP_BLOCK)
            owner = trace->steps[i - 1].kind == STEP_YIELD ? closed : i - 1;
        owners[i] = owner;
        ends[i] = i;
        if (kind == STEP_YIELD) {
            closed = owner;
            ends[closed] = i;
            owner = owners[owner];
        }
    }
}

struct scratch {
    uint32_t *ends;
    uint32_t *owners;    /* the op in whose blocks a step lies, or 0 */
    uint32_t *last_use;  /* 0 if there is none */
    uint32_t *first_due; /* a list for each step, of those whose letters it frees */
    uint32_t *next_due;
    uint32_t *around; /* the ops whose blocks are open, outermost first */
    uint32_t *heap;   /* of free letters */
    size_t free_count;
};

static void choose_steps(struct lettering *lettering, const struct lettering *wanted,
                         const struct scratch *scratch)
{
    const struct trace *trace = lettering->trace;
    for (size_t i = 0; !wanted && i < trace->result_count; i++)
        show_value(lettering, trace->results[i]);
    size_t outermost = 0; /* of the ops in whose blocks a step lies */
    for (size_t i = trace->count; i-- > 1;) {
        const struct step *step = &trace->steps[i];
        if (i <= outermost || !outermost)
            outermost = scratch->owners[i];
        if (wanted ? fills_wanted(lettering, step, wanted) : step_has_effect(step))
            lettering->is_shown[i] = true;
        if (outermost && (step->kind >= STEP_BLOCK || step_has_effect(step)))
            lettering->is_shown[i] |= !wanted || lettering->is_shown[outermost];
        if (outermost && lettering->is_shown[i] && !lettering->is_shown[outermost]) {
            /* Whether the step runs is up to that op, so go over all of it again. */
            lettering->is_shown[outermost] = true;
            i = (size_t)scratch->ends[outermost] + 1;
            continue;
        }
        for (uint32_t n = 0; lettering->is_shown[i] && n < shown_inputs(step); n++)
            show_value(lettering, step->inputs[n]);
    }
}

/* What a block takes from outside keeps its letter to the end of the op, which may be a loop. */
static uint32_t end_of_use(const struct scratch *scratch, size_t depth, uint32_t used,
                           uint32_t user)
{
    size_t low = 0;
    for (size_t high = depth; low < high;) {
        size_t middle = (low + high) / 2;
        if (scratch->around[middle] > used)
            high = middle;
        else
            low = middle + 1;
    }
    return low < depth ? scratch->ends[scratch->around[low]] : user;
}

static void find_last_uses(const struct lettering *lettering, struct scratch *scratch,
                           bool shows_results)
{
    const struct trace *trace = lettering->trace;
    size_t depth = 0;
    for (uint32_t i = 0; i < trace->count; i++) {
        const struct step *step = &trace->steps[i];
        while (depth && scratch->ends[scratch->around[depth - 1]] < i)
            depth--;
        for (uint32_t n = 0; lettering->is_shown[i] && n < shown_inputs(step); n++) {
            uint32_t used = shown_value(lettering, step->inputs[n]).step;
            scratch->last_use[used] =
                MAX(scratch->last_use[used], end_of_use(scratch, depth, used, i));
        }
        if (step->kind == STEP_PARAMETER)
            scratch->last_use[i] = i + 1;
        if (scratch->ends[i] > i)
            scratch->around[depth++] = i;
    }
    for (size_t i = 0; shows_results && i < trace->result_count; i++)
        scratch->last_use[shown_value(lettering, trace->results[i]).step] = (uint32_t)trace->count;
}

static void free_letter(struct scratch *scratch, uint32_t letter)
{
    size_t at = scratch->free_count++;
    for (; at && scratch->heap[(at - 1) / 2] > letter; at = (at - 1) / 2)
        scratch->heap[at] = scratch->heap[(at - 1) / 2];
    scratch->heap[at] = letter;
}

static uint32_t take_letter(struct scratch *scratch)
{
    uint32_t *heap = scratch->heap;
    uint32_t first = heap[0];
    uint32_t moved = heap[--scratch->free_count];
    size_t at = 0;
    while (2 * at + 1 < scratch->free_count) {
        size_t child = 2 * at + 1;
        child += child + 1 < scratch->free_count && heap[child + 1] < heap[child];
        if (heap[child] >= moved)
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
    return first;
}

static void give_letters(struct lettering *lettering, struct scratch *scratch)
{
    const struct trace *trace = lettering->trace;
    uint32_t highest = 0;
    for (uint32_t i = 0; i < trace->count; i++) {
        enum step_kind kind = trace->steps[i].kind;
        uint32_t last = scratch->last_use[i];
        /* An unused parameter keeps its letter while the others get theirs. */
        for (uint32_t due = scratch->first_due[i], next; due; due = next) {
            next = scratch->next_due[due];
            if (kind == STEP_PARAMETER) {
                scratch->next_due[due] = scratch->first_due[i + 1];
                scratch->first_due[i + 1] = due;
            } else {
                free_letter(scratch, lettering->letter[due]);
            }
        }
        if (!last || !lettering->is_shown[i] ||
            (kind != STEP_OP && kind != STEP_RECURSION && kind != STEP_PARAMETER))
            continue;
        lettering->letter[i] = scratch->free_count ? take_letter(scratch) : ++highest;
        scratch->next_due[i] = scratch->first_due[last];
        scratch->first_due[last] = i;
    }
}

bool letter_steps(struct lettering *lettering, const struct trace *trace,
                  const struct lettering *wanted, struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena temporary = {0};
    struct scratch scratch = {0};
    uint32_t **arrays[] = {&scratch.ends,      &scratch.owners,   &scratch.last_use,
                           &scratch.first_due, &scratch.next_due, &scratch.around,
                           &scratch.heap};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        *arrays[i] = ARENA_NEW(&temporary, uint32_t, trace->count + 1, error);
        if (!*arrays[i])
            return false;
    }
    *lettering = (struct lettering){.trace = trace,
                                    .is_shown = ARENA_NEW(arena, bool, trace->count, error),
                                    .letter = ARENA_NEW(arena, uint32_t, trace->count, error)};
    if (!lettering->is_shown || !lettering->letter ||
        !resources_of(&lettering->resources, trace, arena, error))
        return false;
    find_ends(trace, scratch.ends, scratch.owners);
    choose_steps(lettering, wanted, &scratch);
    find_last_uses(lettering, &scratch, !wanted);
    give_letters(lettering, &scratch);
    return true;
}

void print_letter(struct buffer *out, uint32_t letter)
{
    char text[8];
    size_t at = sizeof text;
    for (; letter; letter = (letter - 1) / 26)
        text[--at] = (char)('a' + (letter - 1) % 26);
    buffer_add(out, text + at, sizeof text - at);
}
