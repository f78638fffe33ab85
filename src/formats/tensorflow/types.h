/* TensorFlow's element types and shapes, as neutral ones. */
#pragma once

#include "formats/protobuf/wire.h"
#include "tensor.pb-c.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

/* From a number of the DataType enum, which may mark a reference. */
uint32_t dtype_from_tf(uint64_t number);

/* The other way; 0 if TensorFlow has no such type. */
uint32_t dtype_to_tf(uint32_t dtype);

/* The field in which a TensorProto lists values of that type, or 0. */
uint32_t tf_value_field(const struct dtype *dtype);

/* A missing message is an unknown shape. `path` is named if the rank is past the limit. */
bool shape_from_message(struct shape *shape, const Tf__Shape *message, const char *path,
                        struct arena *arena, struct error *error);

/* The same from the wire, where an empty message is a scalar. A failure is left in the reader. */
bool shape_from_wire(struct shape *shape, struct wire message, struct arena *arena);
