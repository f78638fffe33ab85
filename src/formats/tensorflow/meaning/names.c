#include "formats/tensorflow/meaning/names.h"

#include "formats/tensorflow/graph/nodes.h"

#include <ctype.h>

#define NODES_NEARBY 4

struct body_names *names_of(const struct links *links, const struct body *body)
{
    const struct graph_names *names = links->own;
    return &names->of_body[body - links->bodies];
}

uint32_t number_of(struct span name, const struct named_number *items, size_t count)
{
    const struct named_number *found = span_search(name, items, count, sizeof *items);
    return found ? found->number : NO_VERTEX;
}

const struct body *links_function(const struct links *links, struct span name)
{
    const struct graph_names *names = links->own;
    uint32_t number = number_of(name, names->functions, links->nodes->function_count);
    return number == NO_VERTEX ? NULL : &links->bodies[number];
}

/* Most inputs lie just before the node that uses them, where a search would not look first. */
uint32_t find_vertex(const struct links *links, const struct body *body, uint32_t user,
                     struct span name)
{
    for (uint32_t back = 1; back <= MIN(user, NODES_NEARBY); back++)
        if (span_equal(body->vertices[user - back].node->name, name))
            return user - back;
    return number_of(name, names_of(links, body)->vertices,
                     body->node_count + body->argument_count);
}

struct output_reference parse_output(struct span input)
{
    struct span rest = span_from(input, span_before(input, ':').size + 1);
    struct span digits = span_after_last(rest, ':');
    bool is_named = rest.size && !isdigit((uint8_t)rest.data[0]);
    struct output_reference output = {.name = is_named ? span_before(rest, ':') : SPAN("")};
    for (size_t i = 0; i < MIN(digits.size, 9) && isdigit((uint8_t)digits.data[i]); i++)
        output.index = 10 * output.index + (uint32_t)(digits.data[i] - '0');
    return output;
}

struct edge links_find(const struct links *links, struct span tensor)
{
    return (struct edge){.vertex = find_vertex(links, links->bodies, 0, node_of_input(tensor)),
                         .index = parse_output(tensor).index};
}
