"""The jobs as a user of PyTorch does them."""
import safetensors.torch
import torch

from .worker import serve


def convert(source: str, target: str) -> None:
    safetensors.torch.save_file(torch.load(source, weights_only=True), target)


def merge(base: str, adapter: str, target: str) -> None:
    state = safetensors.torch.load_file(base)
    factors = safetensors.torch.load_file(f"{adapter}/adapter_model.safetensors")
    for name, weight in state.items():
        module = "base_model.model." + name.removesuffix(".weight")
        state[name] = weight.addmm(factors[f"{module}.lora_B.weight"], factors[f"{module}.lora_A.weight"],
                                   alpha=2)
    safetensors.torch.save_file(state, target)


def average(target: str, *sources: str) -> None:
    states = [safetensors.torch.load_file(source) for source in sources]
    safetensors.torch.save_file({name: (sum(state[name].double() for state in states) / len(states)).float()
                                 for name in states[0]}, target)


if __name__ == "__main__":
    serve(convert, merge, average)
