/* Turns the weights of one layer into those of a module of torch.nn, and says which module that is.
 * The axes and the gates come from model/conventions.h, by which match judges a port. */
#pragma once

#include "derived/draft.h"
#include "derived/layout/rearranged.h"
#include "model/joined_channels.h"
#include "model/layers.h"
#include "model/wiring.h"

struct old_weight {
    const struct tensor *tensor; /* of floats, and not empty */
    struct span path;
    struct use use;
    struct site site;
    bool is_taken;
};

struct old_layer {
    struct span name;
    struct old_weight *weights;
    size_t count;
    struct blueprint blueprint;
    struct wired_layer wired;
    struct shape input; /* these two are unknown without a config */
    struct shape output;
    bool has_channels_first; /* in those */
    struct span activation;
};

/* What only the whole model tells. */
struct survey {
    struct buffer outputs;         /* how many each kernel has, sorted */
    struct buffer channels;        /* the same for each convolution, without repeats */
    struct joined_channels joined; /* that those could give together */
    bool has_pooled_channels;      /* some matrix has as many inputs as a convolution has outputs */
    bool has_unwired_convolutions; /* only their names show them */
    int spatial_rank; /* that all convolutions have; 0 without any, -1 if they differ */
};

struct porting {
    struct draft draft;
    struct survey survey;
    struct mentions unordered; /* layers that take flattened maps, and keep their order */
    struct error *error;

    const struct old_layer *layer; /* that is being ported */
    struct buffer name;            /* of its module */
    struct buffer call;            /* that builds it, as far as it is written */
    struct buffer remarks;
};

/* Each ports a layer, and marks the weights that it has taken. */
typedef bool layer_porter(struct porting *porting);
layer_porter port_dense, port_embedding, port_convolution, port_batch_norm, port_norm, port_prelu,
    port_recurrent, port_attention;

/* "LAYER (CLASS) cannot be ported to torch.nn exactly: REASON". Returns false. */
bool refuse_layer(const struct porting *porting, const char *format, ...) PRINTF_LIKE(2, 3);

/* The first weight of that kind that is not taken yet and has that text in its name within the
 * layer; or NULL. */
struct old_weight *take_weight(const struct porting *porting, enum use_kind kind, const char *text);

/* Starts a module under the name of the layer, or of a part of it. The format gives the class and
 * the first arguments; more are added to `call`, each after a comma. */
void module_begin(struct porting *porting, const char *part, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* What else it takes to get the results of the layer. */
void remark(struct porting *porting, const char *format, ...) PRINTF_LIKE(2, 3);
void remark_on_activation(struct porting *porting);

/* Puts its line into the summary. */
bool module_end(struct porting *porting);

/* A kernel with its axes in the order of PyTorch's convention for that op. */
struct turned {
    struct cutting cutting;
    int rank;
    int64_t dims[MOST_NAMED_AXES];
};

bool turn_kernel(const struct porting *porting, const struct old_weight *kernel, enum layer_op op,
                 struct turned *turned);

static inline struct shape shape_of_turned(const struct turned *turned)
{
    return (struct shape){.dims = turned->dims, .rank = turned->rank};
}

/* These add a tensor to the module. Its shape is copied. */
bool add_joined(struct porting *porting, const char *name, struct shape shape,
                const struct cutting *cuttings, size_t count);
bool add_turned(struct porting *porting, const char *name, const struct turned *turned);
bool add_filled(struct porting *porting, const char *name, struct shape shape, uint32_t dtype,
                enum filling filling);
bool add_counter(struct porting *porting, const char *name);

/* Adds the bias as a vector, which must have that length; or without one, says so in the call. */
bool add_bias(struct porting *porting, const struct old_weight *bias, int64_t length);

/* A Linear, under the name of the layer or of a part of it. The bias may be NULL. */
bool add_linear(struct porting *porting, const char *part, const struct turned *kernel,
                const struct old_weight *bias);

/* Fails unless the weight has that many elements. */
bool require_length(const struct porting *porting, const struct old_weight *weight, int64_t length);

/* How many channels the features that the layer takes were flattened from, if their order has to
 * change; else 0. It adds its remark. Fails if the file cannot tell. */
bool find_flattened_channels(struct porting *porting, int64_t features, int64_t *channels);

/* Says that the layer takes flattened maps in the order that the original has. */
void keep_flattened_order(struct porting *porting);

/* Orders the last axis by channel first, and then by position. 0 channels leave it as it is. */
struct cutting with_channels_first(struct cutting cutting, int64_t channels);

void survey_weights(struct survey *survey, const struct old_weight *weights, size_t count,
                    const struct wiring *wiring);
