#include "formats/pytorch/imports.h"

#include "base/escape.h"
#include "formats/pytorch/walk.h"

#define MOST_NAMED 1000

/* What torch.load takes with weights_only=True, besides the types and their classes. Whole names
 * only: torch.storage._load_from_bytes, for one, unpickles whatever it is given. */
static const char *const harmless[] = {
    "_codecs.encode",
    "builtins.bytearray",
    "builtins.complex",
    "builtins.set",
    "collections.Counter",
    "collections.OrderedDict",
    "torch.QUInt2x4Storage",
    "torch.QUInt4x2Storage",
    "torch.Size",
    "torch.Tensor",
    "torch._tensor._rebuild_from_type_v2",
    "torch._utils._rebuild_device_tensor_from_cpu_tensor",
    "torch._utils._rebuild_device_tensor_from_numpy",
    "torch._utils._rebuild_meta_tensor_no_storage",
    "torch._utils._rebuild_nested_tensor",
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_parameter_with_state",
    "torch._utils._rebuild_qtensor",
    "torch._utils._rebuild_sparse_tensor",
    "torch._utils._rebuild_tensor",
    "torch._utils._rebuild_tensor_v2",
    "torch._utils._rebuild_tensor_v3",
    "torch._utils._rebuild_wrapper_subclass",
    "torch.device",
    "torch.nn.parameter.Parameter",
    "torch.per_channel_affine",
    "torch.per_channel_affine_float_qparams",
    "torch.per_channel_symmetric",
    "torch.per_tensor_affine",
    "torch.per_tensor_symmetric",
    "torch.serialization._get_layout",
    "torch.storage.TypedStorage",
    NULL,
};

/* The types that smfs has no name for. */
static bool is_rare_dtype(struct span name)
{
    bool is_narrow_integer =
        name.size && strchr("1234567", name.data[name.size - 1]) &&
        span_among(span_head(name, name.size - 1), WORDS("torch.int", "torch.uint"));
    return is_narrow_integer ||
           span_among(name, WORDS("torch.bits16", "torch.bits1x8", "torch.bits2x4", "torch.bits4x2",
                                  "torch.bits8", "torch.complex32", "torch.float4_e2m1fn_x2",
                                  "torch.quint2x4", "torch.quint4x2"));
}

static bool is_sparse_class(struct span name)
{
    static const char *const classes[] = {
        "BFloat16Tensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor",
        "HalfTensor",     "IntTensor",  "LongTensor", "ShortTensor",  NULL};
    struct span class = span_after_last(name, '.');
    struct span module = span_head(name, name.size - class.size);
    return span_among(module, WORDS("torch.sparse.", "torch.cuda.sparse.")) &&
           span_among(class, classes);
}

bool import_is_usual(struct span name)
{
    return span_among(name, harmless) || dtype_of_class(name, "Storage") ||
           dtype_of_class(name, "Tensor") || dtype_of_global(name) || is_rare_dtype(name) ||
           is_sparse_class(name);
}

/* TorchScript's own loader takes these from the file, or has them built in. */
static bool is_of_script(struct span name)
{
    return is_script_class(name) || span_starts_with(name, "torch.jit._pickle.build_") ||
           span_is(name, "torch.jit._pickle.restore_type_tag");
}

/* Python finds any name that a module has imported, so the library alone would prove nothing. */
static bool is_of_trainer(struct span name)
{
    if (span_among(name,
                   WORDS("numpy._core.multiarray._reconstruct",
                         "numpy.core.multiarray._reconstruct", "numpy.dtype", "numpy.ndarray")))
        return true;
    return span_starts_with_any(name, WORDS("accelerate.", "peft.", "transformers.", "trl.")) &&
           span_ends_with_any(name,
                              WORDS("Arguments", "Config", "Names", "State", "Strategy", "Type"));
}

bool imports_report(struct pickles *pickles, enum pickler pickler, const char *path,
                    struct problems *notes, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct span *names = BUFFER_ITEMS(&pickles->imports, struct span);
    size_t count = BUFFER_COUNT(&pickles->imports, struct span);
    size_t unusual = 0;
    bool is_script = pickler == PICKLER_SCRIPT;
    sort_items(names, count, sizeof *names, span_order);
    for (size_t i = 0; i < count; i++) {
        if ((i && span_equal(names[i], names[i - 1])) || import_is_usual(names[i]) ||
            (is_script && is_of_script(names[i])) ||
            (pickler == PICKLER_TRAINER && is_of_trainer(names[i])))
            continue;
        if (++unusual <= MOST_NAMED)
            buffer_printf(&text, "%s%s", text.size ? ", " : "", show(names[i]).text);
    }
    if (unusual > MOST_NAMED)
        buffer_printf(&text, " and %zu more", unusual - MOST_NAMED);
    if (is_script)
        problems_report(
            notes, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, path,
            "%s holds TorchScript code, which torch.jit.load compiles and may run; load "
            "it only if you trust its author",
            path);
    if (unusual)
        problems_report(notes, SEVERITY_NOTE, PROBLEM_PYTHON_CODE, path,
                        "%s makes torch.load import %s; load it only if you trust its author, or "
                        "copy export/weights.safetensors instead",
                        path, buffer_text(&text));
    return buffer_ok(&text, error) && problems_ok(notes, error);
}
