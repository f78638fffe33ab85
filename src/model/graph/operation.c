#include "model/graph/operation.h"

static void swap_axes(struct axes *matrix)
{
    *matrix = (struct axes)AXES(matrix->of[1], matrix->of[0]);
}

void operation_transpose(struct operation *product, bool left, bool right)
{
    if (left && product->data_axes.count == 2)
        swap_axes(&product->data_axes);
    if (right && product->kernel_axes.count == 2)
        swap_axes(&product->kernel_axes);
}

void operation_set_equation(struct operation *product, struct span equation)
{
    product->data_axes = axes_of_equation(equation, 0);
    product->kernel_axes = axes_of_equation(equation, 1);
    struct span left = span_before(equation, ',');
    product->left_gives_columns =
        left.size && memchr(left.data, equation.data[equation.size - 1], left.size);
}

const struct operation *operation_named(const struct op_rule *rules, struct span name)
{
    for (; rules->names; rules++)
        if (span_has_part(span_of(rules->names), ' ', name))
            break;
    return &rules->operation;
}
