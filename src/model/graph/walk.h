/* The walk back from some tensors of a graph, through its function calls, to inputs, variables and
 * constants. It leaves a trace: the steps that a run would take, each after those that it uses.
 *
 * Calls are inlined and Identity is dropped. The functions of any other op, such as a loop, follow
 * that op's step once, each from a STEP_BLOCK to a STEP_YIELD. */
#pragma once

#include "model/graph/links.h"

/* One output of a step. */
struct value {
    uint32_t step;
    uint32_t index;
    const char *output; /* as in an edge */
};

enum step_kind {
    STEP_NOTHING, /* the first step, and no other: what a NoOp gives, or a node that is not there */
    STEP_INPUT,
    STEP_ASSET,
    STEP_PLACEHOLDER, /* that nothing feeds */
    STEP_CONSTANT,
    STEP_VARIABLE,
    STEP_TABLE,
    STEP_OP,
    STEP_RECURSION, /* a call of a function that is under way */
    STEP_BLOCK,
    STEP_PARAMETER, /* of the block before it. Its input, if any, is where its values come from. */
    STEP_YIELD,
};

struct step {
    enum step_kind kind;
    uint32_t depth;              /* of loops and branches around it */
    const struct vertex *vertex; /* NULL if no node stands for it */
    /* What a feed or a block is called. Steps for the same variable or table have the same name. */
    struct span name;
    const struct value *inputs;
    uint32_t input_count;
};

struct trace {
    const struct links *links;
    const struct step *steps; /* those of the feeds come after the first, in the order given */
    size_t count;
    const struct value *results; /* one for each target */
    size_t result_count;
    const struct graph_node *xla_call; /* the first that it met, or NULL */
    struct span missing;               /* the first name that no node has; or empty */
    struct span cycle;                 /* a node that depends on itself; or empty */
};

/* Where a walk starts or ends. */
struct port {
    struct span tensor; /* its name in the graph */
    struct edge edge;
    enum step_kind kind; /* of a feed: an input or an asset */
    struct span name;    /* what a feed's step is called */
};

struct route {
    uint32_t body;
    const struct port *feeds;
    size_t feed_count;
    const struct port *targets;
    size_t target_count;
};

/* Uses no recursion, and fails past LIMIT_WALK. The route's names must outlive the trace. */
const struct trace *walk(const struct links *links, struct route route, struct arena *arena,
                         struct error *error);

static inline struct span step_op(const struct step *step)
{
    return step->kind == STEP_OP ? step->vertex->node->op->name : SPAN("");
}

/* The step behind an input; the first step if there is no such input. */
static inline const struct step *step_input(const struct trace *trace, const struct step *step,
                                            size_t input)
{
    return &trace->steps[input < step->input_count ? step->inputs[input].step : 0];
}

/* NULL unless it is an op. */
static inline const struct op_traits *step_traits(const struct step *step)
{
    return step->kind == STEP_OP ? step->vertex->traits : NULL;
}

/* Whether it matters even if nothing uses its outputs. */
bool step_has_effect(const struct step *step);
