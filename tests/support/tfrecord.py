"""TFRecord files, and the warmup requests that TF Serving keeps in one."""
from collections.abc import Iterable, Mapping
from typing import Any

from . import wire
from .crc32c import crc32c, stored
from .tensor import tensor_proto

WARMUP_PATH = "assets.extra/tf_serving_warmup_requests"


def tfrecord(records: Iterable[bytes]) -> bytes:
    return b"".join(part + stored(crc32c(part))
                    for record in records for part in (len(record).to_bytes(8, "little"), record))


def prediction_log(inputs: Mapping[str, Any], signature: str = "serving_default", *,
                   outputs: Iterable[str] = (), is_streamed: bool = False) -> bytes:
    model_spec = wire.delimited(1, "model") + wire.delimited(3, signature)
    tensors = {name: tensor_proto(value) for name, value in inputs.items()}
    request = wire.delimited(1, model_spec) + wire.mapping(2, tensors) + wire.repeated(3, outputs)
    return wire.delimited(7 if is_streamed else 6, wire.delimited(1, request))
