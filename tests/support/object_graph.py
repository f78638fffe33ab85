"""Builds and reads the object graph of a checkpoint."""
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import wire
from .programs import smtool

KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


@dataclass
class Node:
    children: dict[str, int] = field(default_factory=dict)
    # By key: the variable's own name.
    attributes: dict[str, str] = field(default_factory=dict)
    # The variable, the slot's name and the slot.
    slots: list[tuple[int, str, int]] = field(default_factory=list)
    has_values: bool | None = None

    def encode(self) -> bytes:
        children = (wire.nonzero(1, node) + wire.delimited(2, name) for name, node in self.children.items())
        attributes = (wire.delimited(1, key.rsplit("/", 1)[1]) + wire.nonempty(2, name)
                      + wire.delimited(3, key) for key, name in self.attributes.items())
        slots = (wire.nonzero(1, variable) + wire.delimited(2, name) + wire.nonzero(3, slot)
                 for variable, name, slot in self.slots)
        flag = b"" if self.has_values is None else wire.delimited(5, wire.nonzero(1, self.has_values))
        return wire.repeated(1, children) + wire.repeated(2, attributes) + wire.repeated(3, slots) + flag


def object_graph(nodes: list[Node]) -> dict[str, bytes]:
    """To go among the tensors of a bundle."""
    return {KEY: wire.repeated(1, (node.encode() for node in nodes))}


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    rest = iter(data)

    def varint(byte: int) -> int:
        return byte if byte < 0x80 else byte & 0x7F | varint(next(rest)) << 7

    for first in rest:
        tag = varint(first)
        value = varint(next(rest))
        yield tag >> 3, bytes(next(rest) for _ in range(value)) if tag & 7 == wire.DELIMITED else value


def _parse_node(data: bytes) -> Node:
    node = Node()
    for number, body in _fields(data):
        part: Mapping[int, Any] = dict(_fields(body))
        if number == 1:
            node.children[part[2].decode()] = part.get(1, 0)
        elif number == 2:
            node.attributes[part[3].decode()] = part.get(2, b"").decode()
        elif number == 3:
            node.slots.append((part.get(1, 0), part[2].decode(), part.get(3, 0)))
        elif number == 5:
            node.has_values = bool(part.get(1))
    return node


def read_objects(model: Path) -> list[Node]:
    return [_parse_node(body) for _, body in _fields(smtool("cat", model, f"variables/{KEY}/value.raw").data)]


def objects_by_path(nodes: list[Node], avoiding: str = "") -> dict[str, Node]:
    """Each object under its shortest path, in a program that lacks the attribute `avoiding`."""
    found = {0: ""}
    pending = [0]
    for number in pending:
        for name, child in nodes[number].children.items():
            if name != avoiding and child not in found:
                found[child] = f"{found[number]}/{name}".lstrip("/")
                pending.append(child)
    for number in pending:
        for variable, name, slot in nodes[number].slots:
            found[slot] = f"{found[variable]}:{name}"
    return {path: nodes[number] for number, path in found.items()}
