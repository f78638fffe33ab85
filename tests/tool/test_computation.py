"""computation.txt: what it leaves out, what it never does, and graphs that are endless or huge."""
import numpy as np
import pytest

from support import wire
from support.findings import check, expect
from support.fixtures import FIXTURES
from support.graph import attr_bool, attr_function, attr_string, const, graph_def, node, placeholder
from support.programs import smtool
from support.saved_model import meta_graph, node_list, saver_def, signature, tensor_info, write_saved_model
from support.signatures import body, call, handle, read, restore_op, strings, write_model
from support.tensor import tensor_proto


def computation(base, *arguments, **options):
    return read(write_model(base, *arguments, **options), "computation.txt")


def steps(text):
    return text.split("\n\n")[1].splitlines()


def test_a_keras_export():
    assert smtool("cat", FIXTURES / "keras3-export", "signatures/serve/computation.txt").stdout == """\
input $keras_tensor float32[-1,6]

a = MatMul($keras_tensor, @sequential/hidden/kernel float32[6,5])
a = BiasAdd(a, @sequential/hidden/bias float32[5])
a = MatMul(a, @sequential/out/kernel float32[5,2])
a = BiasAdd(a, @sequential/out/bias float32[2])

output output_0 = a
"""


def test_text_and_binary_graphs_agree():
    first, second = (smtool("cat", FIXTURES / name, "signatures/accumulate/computation.txt").stdout
                     for name in ("tf1-add-accumulate", "tf1-add-accumulate-text"))
    assert first == second and "Assign(@w float32[], a)" in first


def test_names_order_calls_and_dead_nodes_do_not_show(tmp_path):
    flat = [const("two", np.float32(2)), node("product", "Mul", ["x", "two"]), node("y", "Relu", ["product"])]
    inner = body("__inference_17", "v", [node("Relu_3", "Relu", ["mul:z:0"]), const("c", np.float32(2)),
                                         node("mul", "Mul", ["v", "c:output:0"])], "Relu_3:activations:0")
    nested = [node("y", "Identity", ["call"]), call("call", "__inference_17", "x"),
              node("dead", "Exp", ["x"])]
    text = computation(tmp_path / "flat", flat)
    assert steps(text) == ["a = Mul($x, 2.0)", "a = Relu(a)"]
    assert computation(tmp_path / "nested", nested, [inner]) == text


def large(last):
    return const("c", np.append(np.zeros(999, "f4"), np.float32(last)))


def loop(op):
    return [node("y", "While", ["x"], cond=attr_function("test"), body=attr_function("step"))], [
        body("test", "v", [node("n", "IsNan", ["v"])], "n:y:0"),
        body("step", "v", [node("n", op, ["v"])], "n:y:0")]


def branch(first, second):
    return [node("y", "If", ["x", "x"], then_branch=attr_function(first),
                 else_branch=attr_function(second))], [
        body(op, "v", [node("n", op, ["v"])], "n:y:0") for op in ("Sin", "Cos")]


CHANGES = {
    "operands": lambda n: ([const("c", np.float32(1)), node("y", "Sub", ["x", "c"][::1 - 2 * n])],),
    "last-bit": lambda n: ([const("c", np.float32(1 + n * 2 ** -23)), node("y", "Mul", ["x", "c"])],),
    "large-constant": lambda n: ([large(n), node("y", "Mul", ["x", "c"])],),
    "attribute": lambda n: ([node("y", "MatMul", ["x", "x"], transpose_a=attr_bool(bool(n)))],),
    "output": lambda n: ([node("both", "TopKV2", ["x", "x"]), node("y", "Identity", [f"both:{n}"])],),
    "variable": lambda n: ([handle("u"), handle("v"), node("y", "ReadVariableOp", ["uv"[n]])],),
    "side-effect": lambda n: ([handle("v"), node("count", "AssignAddVariableOp", ["v", "x"]),
                               node("y", "Neg", ["x", "^count"][:1 + n])],),
    "loop-body": lambda n: loop(["Sin", "Cos"][n]),
    "branches": lambda n: branch(*["Sin", "Cos"][::1 - 2 * n]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_shows(tmp_path, change):
    first, second = (computation(tmp_path / str(n), *CHANGES[change](n)) for n in (0, 1))
    assert first != second
    assert len(set(second.splitlines()) - set(first.splitlines())) <= 2


def test_what_the_init_op_puts_into_a_table_shows(tmp_path):
    nodes = [node("table", "HashTableV2", shared_name=attr_string("1234_load_5")), strings("keys", "cat"),
             node("init", "LookupTableImportV2", ["table", "keys", "keys"]),
             node("y", "LookupTableFindV2", ["table", "x"])]
    text = computation(tmp_path, nodes, collections={"saved_model_main_op": node_list("init")})
    assert text.endswith('on loading:\n  LookupTableImportV2(table a, ["cat"], ["cat"])\n')


def write_objects(base, nodes, keys, names):
    """Each handle is restored from its key. `names` are what the program called its variables."""
    restore = [item for item in restore_op(*keys) if b"\n\tsave/keys" not in item]
    sides = [{"x": tensor_info("x:0")}, {"y": tensor_info("y:0")}]
    graph = graph_def([placeholder("x"), *nodes, *restore,
                       strings("save/keys", *(f"{key}/.ATTRIBUTES/VARIABLE_VALUE" for key in keys.values()))])
    objects = wire.repeated(1, (wire.delimited(7, wire.delimited(6, name)) for name in names))
    write_saved_model(base / "1", meta_graph(graph, signatures={"serving_default": signature(*sides)},
                                             saver=saver_def()) + wire.delimited(7, objects))
    return base


@pytest.mark.parametrize("keys, shown", [
    (["scale", "shift"], "shift"),
    (["variables/0", "_all_variables/7"], "Variable"),
    (["variables/0", "_all_variables/7", "variables/1", "_all_variables/3"], "Variable_1"),
])
def test_variables_of_one_name_are_told_apart_unless_they_are_copies(tmp_path, keys, shown):
    keys = dict(zip(["Variable", "Variable_1", "Variable_2", "Variable_3"], keys))
    write_objects(tmp_path, [*map(handle, keys), node("y", "ReadVariableOp", ["Variable_1"])], keys,
                  ["Variable"] * len(keys))
    assert read(tmp_path, "computation.txt").endswith(f"output y = @{shown} float32[]\n")


def test_a_restored_table_goes_by_its_path(tmp_path):
    keys = {"table_1": "users", "table_2": "items"}
    tables = [node(name, "MutableHashTableV2") for name in keys]
    write_objects(tmp_path, [*tables, node("y", "LookupTableFindV2", ["table_2", "x"])], keys, [])
    assert steps(read(tmp_path, "computation.txt")) == ["a = LookupTableFindV2(table @items, $x)"]


def test_a_mutable_table_needs_no_filling_but_shows_it(tmp_path):
    nodes = [node("table", "MutableHashTableV2"), strings("keys", "cat"),
             node("init", "LookupTableInsertV2", ["table", "keys", "keys"]),
             node("y", "LookupTableFindV2", ["table", "x"])]
    text = computation(tmp_path, nodes, collections={"saved_model_main_op": node_list("init")})
    assert text.endswith('on loading:\n  LookupTableInsertV2(table a, ["cat"], ["cat"])\n')
    assert check("--serving", write_model(tmp_path / "empty", nodes), status=0) == []


def test_a_branch_in_the_init_op_shows_whole(tmp_path):
    functions = [body("fill", "v", [const("c", np.float32(3)),
                                    node("n", "AssignVariableOp", ["v", "c:output:0"]),
                                    node("r", "Identity", ["c:output:0", "^n"])], "r:output:0"),
                 body("leave", "v", [const("c", np.float32(4))], "c:output:0")]
    nodes = [handle("v"), const("flag", np.bool_(True)), node("y", "ReadVariableOp", ["v"]),
             node("init", "If", ["flag", "v"], then_branch=attr_function("fill"),
                  else_branch=attr_function("leave"))]
    text = computation(tmp_path, nodes, functions, collections={"saved_model_main_op": node_list("init")})
    assert text.split("on loading:\n")[1].splitlines() == [
        "  If(true)", "    then_branch:", "      AssignVariableOp(@v float32[], 3.0)", "      yield 3.0",
        "    else_branch:", "      yield 4.0"]


def test_the_default_of_an_input_shows(tmp_path):
    entry = signature({key: tensor_info(f"{key}:0", shape=[]) for key in "kx"}, {"y": tensor_info("y:0")})
    entry += wire.mapping(4, {"k": tensor_proto(np.float32(2.5))})
    graph = graph_def([placeholder("k"), placeholder("x"), node("y", "Mul", ["x", "k"])])
    write_saved_model(tmp_path / "1", meta_graph(graph, signatures={"serving_default": entry}))
    assert read(tmp_path, "computation.txt").startswith("input $k float32[] = 2.5\ninput $x float32[]\n")


def test_a_loop_is_nested(tmp_path):
    assert steps(computation(tmp_path, *loop("Sin"))) == [
        "a = While($x)", "  cond(b):", "    b = IsNan(b)", "    yield b",
        "  body(b):", "    b = Sin(b)", "    yield b"]


def test_a_name_cannot_forge_a_line(tmp_path):
    text = computation(tmp_path, [handle("v\n\x1b[2J"), node("y", "ReadVariableOp", ["v\n\x1b[2J"])])
    assert len(text.splitlines()) == 3 and "\x1b" not in text


def test_recursion_ends(tmp_path):
    functions = [body(own, "v", [node("n", "Neg", ["v"]), call("again", other, "n:y:0")], "again:output:0")
                 for own, other in ("fg", "gf")]
    assert steps(computation(tmp_path, [call("y", "f", "x")], functions)) == [
        "a = Neg($x)", "a = Neg(a)", "a = recurse(a)"]
    assert check("--serving", tmp_path, status=0) == []


def test_calls_that_double_at_each_level_are_refused(tmp_path):
    functions = [body(f"f{n}", "v", [call("a", f"f{n + 1}", "v"), call("b", f"f{n + 1}", "a:output:0"),
                                     node("wide", "NoOp", ["^a"] * 1000)], "b:output:0") for n in range(60)]
    write_model(tmp_path, [call("y", "f0", "x")], [*functions, body("f60", "v", [], "v")])
    assert "inlined" in smtool("cat", tmp_path / "1", "signatures/serving_default/computation.txt",
                               status=1).stderr
    expect(check(tmp_path / "1", status=0), "warning", "limit", "not checked")
    expect(check("--serving", tmp_path, status=1), "error", "limit")


def test_calls_nested_deeper_than_a_stack(tmp_path):
    depth = 20_000
    functions = [body(f"f{n}", "v", [call("a", f"f{n + 1}", "v")], "a:output:0") for n in range(depth)]
    last = body(f"f{depth}", "v", [node("n", "Neg", ["v"])], "n:y:0")
    assert steps(computation(tmp_path, [call("y", "f0", "x")], [*functions, last])) == ["a = Neg($x)"]


def test_a_chain_of_half_a_million_nodes(tmp_path):
    count = 500_000
    pattern = node("%06d", "Neg", ["%06d"]).replace(b"\x04%06d", b"\x06%06d")
    chain = (pattern % (number + 1, number) for number in range(count))
    nodes = [node("000000", "Identity", ["x"]), *chain, node("y", "Identity", [str(count)])]
    assert len(steps(computation(tmp_path, nodes))) == count
