/* How each of Keras's built-in layers shapes its outputs. */
#pragma once

#include "formats/keras/shapes/call.h"

/* Whether its class is one of those that have a rule. */
bool has_shape_rule(const struct keras_layer *layer);

/* Fills in the call's outputs, and leaves none unless they are certain. */
void apply_rule(struct layer_call *call);

/* A rule is given a call whose inputs are all known, and which has one output: a copy of the first
 * input. It changes that output, and may add more. */
typedef void shape_rule(struct layer_call *call);

/* In axes.c */
shape_rule shape_dense, shape_einsum, shape_embedding, shape_reversible_embedding;
shape_rule shape_flatten, shape_reshape, shape_permute, shape_repeat, shape_rescaling;
shape_rule shape_elementwise, shape_concatenate, shape_dot, shape_merge;
shape_rule shape_category_encoding, shape_indexes, shape_text;

/* In spatial.c */
shape_rule shape_conv, shape_depthwise, shape_transposed;
shape_rule shape_pooling, shape_global_pooling, shape_adaptive_pooling;
shape_rule shape_padding, shape_cropping, shape_upsampling;
shape_rule shape_resizing, shape_random_height, shape_random_width;

/* In sequences.c */
shape_rule shape_recurrent, shape_conv_lstm, shape_bidirectional;
shape_rule shape_attention, shape_multi_head;
