#include "formats/tensorflow/meaning/traits.h"

#include "formats/tensorflow/graph/stock_ops.h"
#include "formats/tensorflow/meaning/operations.h"

static enum vertex_kind kind_of_op(struct span op)
{
    static const struct {
        enum vertex_kind kind;
        const char *ops[9];
    } kinds[] = {
        {VERTEX_CONSTANT, {"Const", "HostConst"}},
        {VERTEX_IDENTITY, {"Identity", "IdentityN", "PlaceholderWithDefault", "RefIdentity"}},
        {VERTEX_VARIABLE, {"VarHandleOp", "Variable", "VariableV2"}},
        {VERTEX_TABLE,
         {"AnonymousHashTable", "HashTable", "HashTableV2", "Iterator", "IteratorV2"}},
        {VERTEX_TABLE,
         {"MutableDenseHashTable", "MutableDenseHashTableV2", "MutableHashTable",
          "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "MutableHashTableV2"}},
        {VERTEX_PLACEHOLDER, {"Placeholder", "PlaceholderV2"}},
        {VERTEX_NO_OP, {"NoOp"}},
        {VERTEX_CALL, {"PartitionedCall", "StatefulPartitionedCall"}},
        {VERTEX_BRANCH, {"Case", "If", "RemoteCall", "StatelessCase", "StatelessIf", "XlaIf"}},
        {VERTEX_LOOP, {"StatelessWhile", "While", "XlaWhile"}},
        {VERTEX_WRAPPER, {"BatchFunction", "TPUPartitionedCall", "XlaLaunch", "XlaLaunchV2"}},
        {VERTEX_SWITCH, {"RefSwitch", "Switch"}},
        {VERTEX_MERGE, {"Merge", "RefMerge"}},
        {VERTEX_ENTER, {"Enter", "RefEnter"}},
        {VERTEX_EXIT, {"Exit", "RefExit"}},
        {VERTEX_NEXT_ITERATION, {"NextIteration", "RefNextIteration"}},
        {VERTEX_LOOP_CONDITION, {"LoopCond"}},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (span_among(op, kinds[i].ops))
            return kinds[i].kind;
    return VERTEX_OP;
}

static enum resource_use resource_use_of(struct span op)
{
    if (span_is(op, "ReadVariableOp"))
        return RESOURCE_FETCHED;
    if (span_among(op, WORDS("IsVariableInitialized", "VarIsInitializedOp")))
        return RESOURCE_TESTED;
    if (span_among(op,
                   WORDS("Assign", "AssignVariableOp", "DeserializeIterator", "MakeIterator")) ||
        span_starts_with_any(op, WORDS("InitializeTable", "LookupTableImport")))
        return RESOURCE_FILLED;
    if (span_among(op, WORDS("DestroyResourceOp", "DisableCopyOnRead")))
        return RESOURCE_IGNORED;
    return span_is(op, "IteratorToStringHandle") ? RESOURCE_UNKNOWN : RESOURCE_USED;
}

/* Whether the op is stateful only in that it looks at a variable or a table. */
static bool only_reads(struct span op)
{
    return resource_use_of(op) == RESOURCE_TESTED ||
           span_starts_with_any(op, WORDS("LookupTableExport", "LookupTableFind", "LookupTableSize",
                                          "ReadVariableOp", "ResourceGather", "VariableShape"));
}

struct op_traits tf_op_traits(struct span op)
{
    const struct stock_op *stock = stock_op(op);
    const struct operation *operation = operation_named(tf_op_rules, op);
    return (struct op_traits){
        .kind = kind_of_op(op),
        .resource_use = stock ? resource_use_of(op) : RESOURCE_UNKNOWN,
        .resource_input = span_is(op, "MakeIterator"),
        .has_effect = !stock || (stock->has_effect && !only_reads(op)),
        .is_assertion = span_is(op, "Assert"),
        .is_iterator = span_starts_with(op, "Iterator"),
        .starts_filled = span_starts_with(op, "Mutable"),
        .operation = operation,
        .own = stock,
    };
}
