"""TensorFlow's DataType enum."""
from typing import NamedTuple

FLOAT_VAL, DOUBLE_VAL, INT_VAL, STRING_VAL, SCOMPLEX_VAL, INT64_VAL, BOOL_VAL, DCOMPLEX_VAL = range(5, 13)
HALF_VAL, RESOURCE_VAL, VARIANT_VAL, UINT32_VAL, UINT64_VAL, FLOAT8_VAL = range(13, 19)
REF_OFFSET = 100


class DType(NamedTuple):
    number: int
    # The NumPy type that holds an element; a bit pattern where NumPy has no such type.
    storage: str
    # Its field in a TensorProto.
    field: int


DTYPES = {
    "float32": DType(1, "<f4", FLOAT_VAL),
    "float64": DType(2, "<f8", DOUBLE_VAL),
    "int32": DType(3, "<i4", INT_VAL),
    "uint8": DType(4, "u1", INT_VAL),
    "int16": DType(5, "<i2", INT_VAL),
    "int8": DType(6, "i1", INT_VAL),
    "string": DType(7, "O", STRING_VAL),
    "complex64": DType(8, "<c8", SCOMPLEX_VAL),
    "int64": DType(9, "<i8", INT64_VAL),
    "bool": DType(10, "?", BOOL_VAL),
    "qint8": DType(11, "i1", INT_VAL),
    "quint8": DType(12, "u1", INT_VAL),
    "qint32": DType(13, "<i4", INT_VAL),
    "bfloat16": DType(14, "<u2", HALF_VAL),
    "qint16": DType(15, "<i2", INT_VAL),
    "quint16": DType(16, "<u2", INT_VAL),
    "uint16": DType(17, "<u2", INT_VAL),
    "complex128": DType(18, "<c16", DCOMPLEX_VAL),
    "float16": DType(19, "<f2", HALF_VAL),
    "resource": DType(20, "O", RESOURCE_VAL),
    "variant": DType(21, "O", VARIANT_VAL),
    "uint32": DType(22, "<u4", UINT32_VAL),
    "uint64": DType(23, "<u8", UINT64_VAL),
    "float8_e5m2": DType(24, "u1", FLOAT8_VAL),
    "float8_e4m3fn": DType(25, "u1", FLOAT8_VAL),
    "float8_e4m3fnuz": DType(26, "u1", FLOAT8_VAL),
    "float8_e4m3b11fnuz": DType(27, "u1", FLOAT8_VAL),
    "float8_e5m2fnuz": DType(28, "u1", FLOAT8_VAL),
    "int4": DType(29, "i1", INT_VAL),
    "uint4": DType(30, "u1", INT_VAL),
    "int2": DType(31, "i1", INT_VAL),
    "uint2": DType(32, "u1", INT_VAL),
}


def dtype_number(dtype: str | int) -> int:
    """A number stands for itself, so unknown types can be written."""
    if isinstance(dtype, int):
        return dtype
    return DTYPES[dtype.removesuffix("_ref")].number + REF_OFFSET * dtype.endswith("_ref")
