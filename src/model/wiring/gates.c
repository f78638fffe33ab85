/* The order of the gates in a recurrent cell that a graph spells out, from what it does with the
 * parts into which it splits the result of its kernel. */
#include "model/wiring/draft.h"

#define MOST_GATES 4

/* Data that comes from one of those parts alone. */
struct gate {
    uint32_t layer; /* NO_LAYER for any other data */
    uint32_t part;
    bool has_tanh;
    bool has_sigmoid;
};

struct letters {
    char of_part[MOST_GATES];
    bool lacks_sigmoid;
};

static size_t gate_count(const struct flow *flow, uint32_t layer)
{
    enum layer_op op = flow_layer_at(flow, layer)->op;
    return op == LAYER_LSTM ? 4 : op == LAYER_GRU ? 3 : 0;
}

static struct gate gate_at(struct flow *flow, const struct gate *gates, uint32_t number,
                           size_t input)
{
    uint32_t from = flow_input(flow, number, input);
    uint32_t layer = whole_layer(flow, flow->steps[from].layer);
    size_t count = gate_count(flow, layer);
    if (flow->steps[from].action != ACTION_SLICE || !count)
        return gates[from];
    uint32_t part = flow->trace->steps[number].inputs[input].index;
    bool is_gate = flow_operation(flow, from).part_count == (int64_t)count && part < count;
    return is_gate ? (struct gate){.layer = layer, .part = part} : gates[from];
}

/* The candidate is weighed by an LSTM's input gate, or by a GRU's update gate. An LSTM's output
 * gate weighs a tanh too, which is that of its cell. */
static void note_product(const struct flow *flow, struct letters *letters, struct gate gate,
                         struct gate other, enum action other_action)
{
    bool is_lstm = flow_layer_at(flow, gate.layer)->op == LAYER_LSTM;
    if (!gate.layer || gate.has_tanh)
        return;
    if (other.layer == gate.layer && other.has_tanh) {
        letters[gate.layer].lacks_sigmoid |= !gate.has_sigmoid;
        letters[gate.layer].of_part[gate.part] = is_lstm ? 'i' : 'z';
        letters[gate.layer].of_part[other.part] = is_lstm ? 'c' : 'n';
    } else if (is_lstm && !other.layer && other_action == ACTION_TANH) {
        letters[gate.layer].of_part[gate.part] = 'o';
    }
}

static struct gate follow(struct flow *flow, const struct gate *gates, struct letters *letters,
                          uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    struct gate first = gate_at(flow, gates, number, 0);
    struct gate second = gate_at(flow, gates, number, 1);
    if (step->action == ACTION_PRODUCT)
        return (struct gate){0};
    if (step->action == ACTION_MULTIPLY && takes_data(flow, number, 0) &&
        takes_data(flow, number, 1)) {
        note_product(flow, letters, first, second, flow->steps[flow_input(flow, number, 1)].action);
        note_product(flow, letters, second, first, flow->steps[flow_input(flow, number, 0)].action);
        return (struct gate){0};
    }
    struct gate gate = first.layer ? first : second;
    gate.has_tanh |= step->action == ACTION_TANH;
    gate.has_sigmoid |= step->action == ACTION_SIGMOID;
    return gate;
}

/* The one gate that is left is an LSTM's forget gate, or a GRU's reset gate. False if more are. */
static bool spell(struct letters letters, size_t count, char *text)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        left += !letters.of_part[i];
        text[2 * i] = (char)(letters.of_part[i] ? letters.of_part[i] : count == 4 ? 'f' : 'r');
        text[2 * i + 1] = i + 1 < count ? ',' : '\0';
    }
    return left == 1;
}

bool find_gates(struct flow *flow, struct cell_gates *cells, struct arena *arena)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error *error = flow->nodes.reader.error;
    size_t layer_count = BUFFER_COUNT(&flow->layers, struct flow_layer);
    struct gate *gates = ARENA_NEW(&scratch, struct gate, flow->trace->count, error);
    struct letters *letters = ARENA_NEW(&scratch, struct letters, layer_count, error);
    if (!gates || !letters)
        return false;
    for (uint32_t i = 1; i < flow->trace->count; i++)
        if (flow->trace->steps[i].kind == STEP_OP && flow->steps[i].is_data)
            gates[i] = follow(flow, gates, letters, i);
    for (uint32_t i = 1; i < layer_count; i++) {
        char text[2 * MOST_GATES];
        if (!spell(letters[i], gate_count(flow, i), text))
            continue;
        cells[i].lacks_sigmoid = letters[i].lacks_sigmoid;
        cells[i].order = arena_copy(arena, span_of(text), error);
        if (!cells[i].order)
            return false;
    }
    return true;
}
