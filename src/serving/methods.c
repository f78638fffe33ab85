#include "serving/methods.h"

#include "model/needs.h"

static size_t has_output(const struct signature *signature, const char *key)
{
    return signature_tensor(signature, SIDE_OUTPUTS, span_of(key)) != NULL;
}

bool fits_method(const struct signature *signature, const char *method_name)
{
    const struct signature_tensor *input = signature_tensor(signature, SIDE_INPUTS, SPAN("inputs"));
    size_t outputs = strcmp(method_name, REGRESS_METHOD) == 0
                         ? has_output(signature, "outputs")
                         : has_output(signature, "classes") + has_output(signature, "scores");
    return input && input->dtype == DTYPE_STRING && signature->sides[SIDE_INPUTS].count == 1 &&
           outputs && outputs == signature->sides[SIDE_OUTPUTS].count;
}

bool takes_example_list(const struct signature *signature)
{
    const char *method =
        span_is(signature->method_name, REGRESS_METHOD) ? REGRESS_METHOD : CLASSIFY_METHOD;
    return span_is(signature->method_name, method) && fits_method(signature, method);
}
