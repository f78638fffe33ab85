/* Written by scripts/refresh-tflite-options. */
OPTIONS(1, {"padding",0,PADDING}, {"stride_w",1,INT32}, {"stride_h",2,INT32},
    {"fused_activation_function",3,ACTIVATION}, {"dilation_w_factor",4,INT32,1}, {"dilation_h_factor",5,INT32,1},
    {"quantized_bias_type",6,DTYPE})
OPTIONS(2, {"padding",0,PADDING}, {"stride_w",1,INT32}, {"stride_h",2,INT32}, {"depth_multiplier",3,INT32},
    {"fused_activation_function",4,ACTIVATION}, {"dilation_w_factor",5,INT32,1}, {"dilation_h_factor",6,INT32,1})
OPTIONS(3, {"num_channels",0,INT32}, {"num_columns_per_channel",1,LIST(INT32)},
    {"embedding_dim_per_channel",2,LIST(INT32)})
OPTIONS(4, {"type",0,INT8})
OPTIONS(5, {"padding",0,PADDING}, {"stride_w",1,INT32}, {"stride_h",2,INT32}, {"filter_width",3,INT32},
    {"filter_height",4,INT32}, {"fused_activation_function",5,ACTIVATION})
OPTIONS(6, {"rank",0,INT32}, {"fused_activation_function",1,ACTIVATION}, {"asymmetric_quantize_inputs",2,BOOL})
OPTIONS(7, {"fused_activation_function",0,ACTIVATION}, {"asymmetric_quantize_inputs",1,BOOL})
OPTIONS(8, {"fused_activation_function",0,ACTIVATION}, {"weights_format",1,INT8}, {"keep_num_dims",2,BOOL},
    {"asymmetric_quantize_inputs",3,BOOL}, {"quantized_bias_type",4,DTYPE})
OPTIONS(9, {"beta",0,FLOAT32})
OPTIONS(10, {"axis",0,INT32}, {"fused_activation_function",1,ACTIVATION})
OPTIONS(11, {"fused_activation_function",0,ACTIVATION}, {"pot_scale_int16",1,BOOL,1})
OPTIONS(12, {"fused_activation_function",0,ACTIVATION})
OPTIONS(13, {"radius",0,INT32}, {"bias",1,FLOAT32}, {"alpha",2,FLOAT32}, {"beta",3,FLOAT32})
OPTIONS(14, {"fused_activation_function",0,ACTIVATION}, {"cell_clip",1,FLOAT32}, {"proj_clip",2,FLOAT32},
    {"kernel_type",3,INT8}, {"asymmetric_quantize_inputs",4,BOOL})
OPTIONS(15, {"align_corners",2,BOOL}, {"half_pixel_centers",3,BOOL})
OPTIONS(16, {"subgraph",0,SUBGRAPH})
OPTIONS(17, {"new_shape",0,LIST(INT32)})
OPTIONS(18, {"ngram_size",0,INT32}, {"max_skip_size",1,INT32}, {"include_all_ngrams",2,BOOL})
OPTIONS(19, {"block_size",0,INT32})
OPTIONS(20, {"combiner",0,INT8})
OPTIONS(21, {"fused_activation_function",0,ACTIVATION})
OPTIONS(23, {"axis",0,INT32}, {"batch_dims",1,INT32})
OPTIONS(27, {"keep_dims",0,BOOL})
OPTIONS(28, {"fused_activation_function",0,ACTIVATION}, {"pot_scale_int16",1,BOOL,1})
OPTIONS(29, {"fused_activation_function",0,ACTIVATION})
OPTIONS(30, {"squeeze_dims",0,LIST(INT32)})
OPTIONS(31, {"time_major",0,BOOL}, {"fused_activation_function",1,ACTIVATION}, {"asymmetric_quantize_inputs",2,BOOL})
OPTIONS(32, {"begin_mask",0,INT32}, {"end_mask",1,INT32}, {"ellipsis_mask",2,INT32}, {"new_axis_mask",3,INT32},
    {"shrink_axis_mask",4,INT32}, {"offset",5,BOOL})
OPTIONS(35, {"num_splits",0,INT32})
OPTIONS(37, {"in_data_type",0,DTYPE}, {"out_data_type",1,DTYPE})
OPTIONS(40, {"output_type",0,DTYPE})
OPTIONS(49, {"padding",0,PADDING}, {"stride_w",1,INT32}, {"stride_h",2,INT32},
    {"fused_activation_function",3,ACTIVATION}, {"quantized_bias_type",4,DTYPE})
OPTIONS(50, {"validate_indices",0,BOOL})
OPTIONS(55, {"out_type",0,DTYPE})
OPTIONS(57, {"output_type",0,DTYPE})
OPTIONS(58, {"min",0,FLOAT32}, {"max",1,FLOAT32}, {"num_bits",2,INT32}, {"narrow_range",3,BOOL})
OPTIONS(59, {"values_count",0,INT32}, {"axis",1,INT32})
OPTIONS(61, {"axis",0,INT32})
OPTIONS(64, {"num",0,INT32}, {"axis",1,INT32})
OPTIONS(69, {"fused_activation_function",0,ACTIVATION}, {"cell_clip",1,FLOAT32}, {"proj_clip",2,FLOAT32},
    {"merge_outputs",3,BOOL}, {"time_major",4,BOOL,1}, {"asymmetric_quantize_inputs",5,BOOL})
OPTIONS(70, {"time_major",0,BOOL}, {"fused_activation_function",1,ACTIVATION}, {"merge_outputs",2,BOOL},
    {"asymmetric_quantize_inputs",3,BOOL})
OPTIONS(71, {"fused_activation_function",0,ACTIVATION}, {"cell_clip",1,FLOAT32}, {"proj_clip",2,FLOAT32},
    {"time_major",3,BOOL}, {"asymmetric_quantize_inputs",4,BOOL}, {"diagonal_recurrent_tensors",5,BOOL})
OPTIONS(74, {"align_corners",0,BOOL}, {"half_pixel_centers",1,BOOL})
OPTIONS(75, {"alpha",0,FLOAT32})
OPTIONS(77, {"mode",0,INT8})
OPTIONS(79, {"num_splits",0,INT32})
OPTIONS(80, {"idx_out_type",0,DTYPE,2})
OPTIONS(87, {"seq_dim",0,INT32}, {"batch_dim",1,INT32})
OPTIONS(92, {"then_subgraph_index",0,SUBGRAPH}, {"else_subgraph_index",1,SUBGRAPH})
OPTIONS(93, {"cond_subgraph_index",0,SUBGRAPH}, {"body_subgraph_index",1,SUBGRAPH})
OPTIONS(94, {"block_size",0,INT32})
OPTIONS(101, {"adj_x",0,BOOL}, {"adj_y",1,BOOL}, {"asymmetric_quantize_inputs",2,BOOL})
OPTIONS(102, {"exclusive",0,BOOL}, {"reverse",1,BOOL})
OPTIONS(103, {"init_subgraph_index",0,SUBGRAPH})
OPTIONS(106, {"padding",0,PADDING}, {"stride_d",1,INT32}, {"stride_w",2,INT32}, {"stride_h",3,INT32},
    {"fused_activation_function",4,ACTIVATION}, {"dilation_d_factor",5,INT32,1}, {"dilation_w_factor",6,INT32,1},
    {"dilation_h_factor",7,INT32,1})
OPTIONS(107, {"table_id",0,INT32}, {"key_dtype",1,DTYPE}, {"value_dtype",2,DTYPE})
OPTIONS(111, {"container",0,TEXT}, {"shared_name",1,TEXT})
OPTIONS(114, {"seed",0,INT64}, {"seed2",1,INT64})
OPTIONS(115, {"boundaries",0,LIST(FLOAT32)})
OPTIONS(116, {"approximate",0,BOOL})
OPTIONS(257, {"dimension",0,INT64})
OPTIONS(258, {"broadcast_dimensions",0,LIST(INT64)})
OPTIONS(259, {"start_indices",0,LIST(INT64)}, {"limit_indices",1,LIST(INT64)}, {"strides",2,LIST(INT64)})
OPTIONS(260, {"window_strides",0,LIST(INT64)}, {"padding",1,LIST(INT64)}, {"lhs_dilation",2,LIST(INT64)},
    {"rhs_dilation",3,LIST(INT64)}, {"window_reversal",4,LIST(BOOL)}, {"input_batch_dimension",5,INT64},
    {"input_feature_dimension",6,INT64}, {"input_spatial_dimensions",7,LIST(INT64)},
    {"kernel_input_feature_dimension",8,INT64}, {"kernel_output_feature_dimension",9,INT64},
    {"kernel_spatial_dimensions",10,LIST(INT64)}, {"output_batch_dimension",11,INT64},
    {"output_feature_dimension",12,INT64}, {"output_spatial_dimensions",13,LIST(INT64)},
    {"feature_group_count",14,INT64}, {"batch_group_count",15,INT64}, {"precision_config",16,LIST(UINT32)})
OPTIONS(261, {"call_target_name",0,TEXT}, {"has_side_effect",1,BOOL}, {"backend_config",2,TEXT},
    {"api_version",3,INT32}, {"called_computations",4,LIST(INT32)}, {"custom_attributes",5,LIST(UINT8)})
OPTIONS(262, {"dimensions",0,LIST(INT64)}, {"body_subgraph_index",1,SUBGRAPH})
OPTIONS(263, {"indices_are_sorted",0,BOOL}, {"update_window_dims",1,LIST(INT64)},
    {"inserted_window_dims",2,LIST(INT64)}, {"scatter_dims_to_operand_dims",3,LIST(INT64)},
    {"index_vector_dim",4,INT64}, {"unique_indices",5,BOOL}, {"update_computation_subgraph_index",6,SUBGRAPH})
OPTIONS(264, {"comparison_direction",0,UINT32}, {"compare_type",1,UINT32})
OPTIONS(265, {"slice_sizes",0,LIST(INT64)})
OPTIONS(266, {"edge_padding_low",0,LIST(INT64)}, {"edge_padding_high",1,LIST(INT64)},
    {"interior_padding",2,LIST(INT64)})
OPTIONS(267, {"iota_dimension",0,INT64})
OPTIONS(268, {"lhs_batching_dimensions",0,LIST(INT64)}, {"rhs_batching_dimensions",1,LIST(INT64)},
    {"lhs_contracting_dimensions",2,LIST(INT64)}, {"rhs_contracting_dimensions",3,LIST(INT64)},
    {"precision_config",4,LIST(UINT32)})
OPTIONS(269, {"window_dimensions",0,LIST(INT64)}, {"window_strides",1,LIST(INT64)}, {"base_dilations",2,LIST(INT64)},
    {"window_dilations",3,LIST(INT64)}, {"padding",4,LIST(INT64)}, {"body_subgraph_index",5,SUBGRAPH})
OPTIONS(270, {"dimension",0,INT64}, {"is_stable",1,BOOL}, {"comparator_subgraph_index",2,SUBGRAPH})
OPTIONS(271, {"cond_subgraph_index",0,SUBGRAPH}, {"body_subgraph_index",1,SUBGRAPH})
OPTIONS(272, {"offset_dims",0,LIST(INT64)}, {"collapsed_slice_dims",1,LIST(INT64)}, {"start_index_map",2,LIST(INT64)},
    {"index_vector_dim",3,INT64}, {"slice_sizes",4,LIST(INT64)}, {"indices_are_sorted",5,BOOL})
OPTIONS(273, {"permutation",0,LIST(INT64)})
OPTIONS(275, {"algorithm",0,INT8})
OPTIONS(276, {"reduce_function",0,INT32})
OPTIONS(277, {"name",0,TEXT}, {"decomposition_subgraph_index",1,SUBGRAPH}, {"composite_attributes",2,LIST(UINT8)},
    {"composite_attributes_format",3,INT8}, {"version",4,INT32})
