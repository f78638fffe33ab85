#include "formats/keras/shapes/rules.h"

static shape_rule shape_as_wrapped;

/* Older files do not say whose a class is, so a user's class of the same name shows only by its
 * settings. A rule fails without those that it reads, and `mark` stands in where it reads few. */
static const struct family {
    const char *const *classes;
    shape_rule *rule; /* NULL if the output is like the input */
    const char *mark; /* a setting that Keras always writes; or NULL */
    bool takes_list;  /* of inputs */
} families[] = {
    {.classes = WORDS("Dense", "TimeDistributedDense", "MaxoutDense"), .rule = shape_dense},
    {.classes = WORDS("EinsumDense"), .rule = shape_einsum},
    {.classes = WORDS("Embedding"), .rule = shape_embedding, .mark = "input_dim"},
    {.classes = WORDS("ReversibleEmbedding"), .rule = shape_reversible_embedding},

    {.classes = WORDS("Conv1D", "Conv2D", "Conv3D", "SeparableConv1D", "SeparableConv2D",
                      "LocallyConnected1D", "LocallyConnected2D", "Convolution1D", "Convolution2D",
                      "Convolution3D", "AtrousConvolution1D", "AtrousConvolution2D",
                      "SeparableConvolution2D"),
     .rule = shape_conv},
    {.classes = WORDS("DepthwiseConv1D", "DepthwiseConv2D"), .rule = shape_depthwise},
    {.classes = WORDS("Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"),
     .rule = shape_transposed},
    {.classes = WORDS("MaxPooling1D", "MaxPooling2D", "MaxPooling3D", "AveragePooling1D",
                      "AveragePooling2D", "AveragePooling3D"),
     .rule = shape_pooling},
    {.classes = WORDS("GlobalMaxPooling1D", "GlobalMaxPooling2D", "GlobalMaxPooling3D",
                      "GlobalAveragePooling1D", "GlobalAveragePooling2D", "GlobalAveragePooling3D"),
     .rule = shape_global_pooling},
    {.classes =
         WORDS("AdaptiveMaxPooling1D", "AdaptiveMaxPooling2D", "AdaptiveMaxPooling3D",
               "AdaptiveAveragePooling1D", "AdaptiveAveragePooling2D", "AdaptiveAveragePooling3D"),
     .rule = shape_adaptive_pooling},
    {.classes = WORDS("ZeroPadding1D", "ZeroPadding2D", "ZeroPadding3D"), .rule = shape_padding},
    {.classes = WORDS("Cropping1D", "Cropping2D", "Cropping3D"), .rule = shape_cropping},
    {.classes = WORDS("UpSampling1D", "UpSampling2D", "UpSampling3D"), .rule = shape_upsampling},

    {.classes = WORDS("Flatten"), .rule = shape_flatten},
    {.classes = WORDS("Reshape"), .rule = shape_reshape},
    {.classes = WORDS("Permute"), .rule = shape_permute},
    {.classes = WORDS("RepeatVector"), .rule = shape_repeat},

    {.classes = WORDS("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"),
     .rule = shape_elementwise,
     .takes_list = true},
    {.classes = WORDS("Concatenate"), .rule = shape_concatenate, .takes_list = true},
    {.classes = WORDS("Dot"), .rule = shape_dot, .takes_list = true},
    {.classes = WORDS("Merge"), .rule = shape_merge, .takes_list = true},

    {.classes = WORDS("SimpleRNN", "GRU", "LSTM", "CuDNNGRU", "CuDNNLSTM", "RNN"),
     .rule = shape_recurrent,
     .mark = "return_sequences",
     .takes_list = true},
    {.classes = WORDS("ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"),
     .rule = shape_conv_lstm,
     .mark = "return_sequences",
     .takes_list = true},
    {.classes = WORDS("Bidirectional"), .rule = shape_bidirectional, .takes_list = true},
    {.classes = WORDS("Attention", "AdditiveAttention"),
     .rule = shape_attention,
     .mark = "use_scale",
     .takes_list = true},
    {.classes = WORDS("MultiHeadAttention"), .rule = shape_multi_head, .mark = "key_dim"},
    {.classes = WORDS("GroupedQueryAttention", "GroupQueryAttention"),
     .rule = shape_multi_head,
     .mark = "num_key_value_heads"},

    {.classes = WORDS("BatchNormalization", "LayerNormalization", "GroupNormalization",
                      "RMSNormalization"),
     .mark = "epsilon"},
    {.classes = WORDS("UnitNormalization", "Normalization"), .mark = "axis"},
    {.classes = WORDS("SpectralNormalization"),
     .rule = shape_as_wrapped,
     .mark = "power_iterations"},
    {.classes = WORDS("Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D",
                      "AlphaDropout", "GaussianDropout"),
     .mark = "rate"},
    {.classes = WORDS("GaussianNoise"), .mark = "stddev"},
    {.classes = WORDS("ActivityRegularization"), .mark = "l1"},
    {.classes = WORDS("Masking"), .mark = "mask_value"},
    {.classes = WORDS("Activation", "Highway"), .mark = "activation"},
    {.classes = WORDS("LeakyReLU", "ELU"), .mark = "alpha"},
    {.classes = WORDS("ReLU", "PReLU", "ThresholdedReLU", "Softmax", "Identity")},

    {.classes = WORDS("Rescaling"), .rule = shape_rescaling, .mark = "scale"},
    {.classes = WORDS("Resizing", "CenterCrop", "RandomCrop"), .rule = shape_resizing},
    {.classes = WORDS("RandomHeight"), .rule = shape_random_height, .mark = "factor"},
    {.classes = WORDS("RandomWidth"), .rule = shape_random_width, .mark = "factor"},
    {.classes = WORDS("RandomFlip"), .mark = "mode"},
    {.classes = WORDS("RandomTranslation", "RandomZoom"), .mark = "height_factor"},
    {.classes = WORDS("RandomShear"), .mark = "x_factor"},
    {.classes =
         WORDS("AugMix", "CutMix", "RandAugment", "RandomBrightness", "RandomColorDegeneration",
               "RandomContrast", "RandomElasticTransform", "RandomErasing", "RandomGaussianBlur",
               "RandomGrayscale", "RandomHue", "RandomInvert", "RandomPerspective",
               "RandomPosterization", "RandomRotation", "RandomSaturation", "RandomSharpness"),
     .mark = "factor"},
    {.classes = WORDS("AutoContrast", "ContrastLimitedAdaptiveHistogramEqualization",
                      "RandomColorJitter", "Solarization"),
     .mark = "value_range"},
    {.classes = WORDS("MixUp"), .mark = "alpha"},

    {.classes = WORDS("CategoryEncoding"), .rule = shape_category_encoding},
    {.classes = WORDS("Discretization", "Hashing", "IntegerLookup", "StringLookup"),
     .rule = shape_indexes},
    {.classes = WORDS("TextVectorization"), .rule = shape_text},
};

static void shape_as_wrapped(struct layer_call *call)
{
    if (!require(call, call->layer->wrapped))
        return;
    call->layer = call->layer->wrapped;
    apply_rule(call);
}

/* An activation may be any function, and some change the shape: glu halves the last axis. */
static bool keeps_shape(json_t *activation)
{
    struct span class_name = json_text(activation, "class_name");
    json_t *module = json_object_get(activation, "module");
    if (class_name.size)
        return span_among(class_name, WORDS("ELU", "LeakyReLU", "PReLU", "ReLU", "Softmax")) &&
               (!module || is_keras_module(span_of_json(module)));
    return !activation ||
           span_among(span_of_json(activation),
                      WORDS("celu", "elu", "exponential", "gelu", "hard_shrink", "hard_sigmoid",
                            "hard_silu", "hard_swish", "hard_tanh", "leaky_relu", "linear",
                            "log_sigmoid", "log_softmax", "mish", "relu", "relu6", "selu",
                            "sigmoid", "silu", "soft_shrink", "softmax", "softmax_v2", "softplus",
                            "softsign", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus",
                            "swish", "tanh", "tanh_shrink"));
}

static const struct family *family_of(const struct keras_layer *layer)
{
    for (size_t i = 0; layer->is_built_in && i < COUNT_OF(families); i++)
        if (span_among(layer->class_name, families[i].classes))
            return &families[i];
    return NULL;
}

bool has_shape_rule(const struct keras_layer *layer)
{
    return family_of(layer);
}

static bool fits_family(const struct layer_call *call, const struct family *family)
{
    if (!call->input_count || (call->input_count > 1 && !family->takes_list))
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        if (!call->inputs[i].rank)
            return false;
    if (family->mark && !setting(call->layer, family->mark))
        return false;
    return keeps_shape(setting(call->layer, "activation"));
}

void apply_rule(struct layer_call *call)
{
    const struct family *family = family_of(call->layer);
    call->output_count = 0;
    if (!family || !fits_family(call, family)) {
        call->is_uncertain = true;
        return;
    }
    add_output(call, call->inputs[0]);
    if (family->rule)
        family->rule(call);
    if (call->is_uncertain)
        call->output_count = 0;
}
