"""smtool match on drawn networks: sound ports are confirmed, and no mistake of place gets through."""
import copy
import json
import os

import numpy as np
import pytest

from support.drawn_layers import normal
from support.drawn_networks import (GATES, SIDE, draw_network, in_order, write_keras, write_onnx,
                                    write_state_dict)
from support.programs import smtool

SEEDS = range(int(os.environ.get("SMFS_MATCH_SEEDS", 6)))
WRITERS = {"keras": write_keras, "onnx": write_onnx, "safetensors": write_state_dict}
ROUTES = [("keras", "onnx"), ("keras", "safetensors"), ("safetensors", "onnx"), ("safetensors", "keras"),
          ("safetensors", "safetensors"), ("onnx", "onnx"), ("onnx", "keras"), ("keras", "keras")]


def of_kind(modules, *kinds):
    return [module for module in modules if module.kind in kinds]


def swap(weights, first, second):
    weights[first], weights[second] = weights[second], weights[first]


# Each changes the modules, unless it returns False because they have no room for that mistake.
def mean_as_variance(random, modules):
    norms = of_kind(modules, "BatchNormalization")
    return bool(norms) and swap(random.choice(norms).weights, "running_mean", "running_var")


def shift_as_mean(random, modules):
    norms = of_kind(modules, "BatchNormalization")
    return bool(norms) and swap(random.choice(norms).weights, "bias", "running_mean")


def square_transposed(random, modules):
    squares = [module for module in of_kind(modules, "Conv2D", "Dense")
               if len(set(module.weights["weight"].shape[:2])) == 1]
    weights = random.choice(squares).weights
    weights["weight"] = weights["weight"].swapaxes(0, 1)


def rows_not_reordered(random, modules):
    if not of_kind(modules, "Flatten"):
        return False
    weights = of_kind(modules, "Dense")[0].weights
    outputs = len(weights["weight"])
    weights["weight"] = weights["weight"].reshape(outputs, -1, SIDE * SIDE).swapaxes(1, 2).reshape(outputs,
                                                                                                   -1)


def gates_in_another_order(random, modules):
    if modules[0].kind not in GATES:
        return False
    order = [1, 0, 2] if modules[0].kind == "GRU" else [0, 3, 1, 2]
    modules[0].weights = {name: in_order(array, order) for name, array in modules[0].weights.items()}


def directions_swapped(random, modules):
    if modules[0].kind not in GATES:
        return False
    for name in list(modules[0].weights)[:4]:
        swap(modules[0].weights, name, name + "_reverse")


def recurrent_biases_mishandled(random, modules):
    weights = modules[0].weights
    if modules[0].kind == "GRU":
        weights["bias_ih_l0"] = weights["bias_ih_l0"] + weights["bias_hh_l0"]
        weights["bias_hh_l0"] = np.zeros_like(weights["bias_hh_l0"])
    elif modules[0].kind == "LSTM":
        weights["bias_hh_l0"] = weights["bias_ih_l0"]
    else:
        return False


def biases_swapped(random, modules):
    first, second = (module.weights for module in of_kind(modules, "Dense")[-2:])
    first["bias"], second["bias"] = second["bias"], first["bias"]


def extra_bias(random, modules):
    if not of_kind(modules, "Conv2D"):
        return False
    weights = random.choice(of_kind(modules, "Conv2D")).weights
    weights["bias"] = normal(random, len(weights["weight"]))


def layers_swapped(random, modules):
    modules[-1], modules[-3] = modules[-3], modules[-1]


def other_epsilon(random, modules):
    if not of_kind(modules, "BatchNormalization"):
        return False
    of_kind(modules, "BatchNormalization")[0].epsilon = 1e-5


def write_both(folder, route, source, port):
    return [WRITERS[kind](folder / f"{name}.{kind}", modules)
            for name, kind, modules in zip("ab", route, (source, port))]


def status(*arguments):
    return smtool("match", *arguments, status=None).status


def plant(mistake, seed):
    random = np.random.default_rng([seed, *mistake.__name__.encode()])
    while True:
        source = draw_network(random)
        port = copy.deepcopy(source)
        if mistake(random, port) is not False:
            return source, port


@pytest.mark.parametrize("route", ROUTES, ids="-".join)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_sound_port_passes_and_is_confirmed_if_the_files_can_tell(tmp_path, seed, route):
    modules = draw_network(np.random.default_rng(seed))
    models = write_both(tmp_path, route, modules, modules)
    smtool("match", *models)
    assert status("--strict", *models) == (route.count("safetensors") == 1)


@pytest.mark.parametrize("mistake", [
    mean_as_variance, shift_as_mean, square_transposed, rows_not_reordered, gates_in_another_order,
    directions_swapped, recurrent_biases_mishandled, biases_swapped, extra_bias])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_mistake_fails_on_every_route(tmp_path, seed, mistake):
    source, port = plant(mistake, seed)
    assert [route for route in ROUTES if status(*write_both(tmp_path, route, source, port)) != 1] == []


@pytest.mark.parametrize("mistake", [layers_swapped, other_epsilon])
@pytest.mark.parametrize("seed", SEEDS)
def test_what_a_state_dict_cannot_show_is_never_confirmed(tmp_path, seed, mistake):
    source, port = plant(mistake, seed)
    for route in ROUTES:
        if mistake is other_epsilon and route.count("safetensors") == 2:
            continue  # the files are the same
        options = ["--strict"] * (route.count("safetensors") == 1)
        assert status(*options, *write_both(tmp_path, route, source, port)) == 1, route


@pytest.mark.parametrize("mistake", [mean_as_variance, square_transposed, layers_swapped, extra_bias])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_neutral_prefix_changes_no_verdict(tmp_path, seed, mistake):
    def answer(a, b):
        found = json.loads(smtool("match", "--json", a, b, status=None).data)
        return found["matched"], [(weight["verdict"], weight["placement"]) for weight in found["weights"]]

    source, port = plant(mistake, seed)
    graphs = write_both(tmp_path, ("onnx", "onnx"), source, port)
    answers = []
    for prefixes in ("", ""), ("module.", ""), ("", "model.net."), ("group1.", "setup/block."):
        a, b = (write_state_dict(tmp_path / name, modules, prefix)
                for name, modules, prefix in zip("ab", (source, port), prefixes))
        answers.append([answer(a, b), answer(a, graphs[1]), answer(graphs[0], b)])
    assert answers == answers[:1] * 4
