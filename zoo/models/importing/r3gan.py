"""The networks of brownvc/R3GAN, in the zoo's terms."""

from zoo.models.importing.saved import Saved
from zoo.models.importing.translation import Translation, check_resamplers, spec_of
from zoo.spec import Spec

BOTTLENECK = {"LinearLayer1": "widen", "LinearLayer2": "spread", "LinearLayer3": "narrow"}
BIASES = {"NonLinearity1": "wide_bias", "NonLinearity2": "spread_bias"}


def spec(generator: Saved) -> Spec:
    channels = len(generator["Model"]["AggregationLayer"]["Layer"].tensor("weight"))
    return spec_of(generator.setting("img_resolution"), channels, generator.setting("c_dim"))


def _shared(model: Saved, stages: list[list[Saved]]) -> Translation:
    """`stages` run from the coarsest. Each is its transition, then its blocks."""
    check_resamplers(model, "Kernel")
    result = Translation()
    for level, (transition, *blocks) in enumerate(stages):
        if level and "LinearLayer" in transition:
            result.copy(transition["LinearLayer"]["Layer"], f"transitions.{level - 1}", "weight")
        for index, block in enumerate(blocks):
            for old, new in BOTTLENECK.items():
                result.copy(block[old]["Layer"], f"stages.{level}.{index}.{new}", "weight")
            for old, new in BIASES.items():
                result.tensors[f"stages.{level}.{index}.{new}"] = block[old].tensor("Bias")
    widen, spread = (
        [result.tensors[f"stages.{level}.0.{name}.weight"].shape for level in range(len(stages))]
        for name in ("widen", "spread")
    )
    result.layout = {
        "widths": [shape[1] for shape in widen],
        "blocks": [len(stage) - 1 for stage in stages],
        "group_sizes": [shape[1] for shape in spread],
        "expansion": widen[0][0] // widen[0][1],
        "kernel": spread[0][2],
    }
    if "EmbeddingLayer" in model:
        result.tensors["encode_label.weight"] = model["EmbeddingLayer"].tensor("weight").T
        result.layout["label_dim"] = result.tensors["encode_label.weight"].shape[1]
    return result


def generator(saved: Saved) -> Translation:
    model = saved["Model"]
    stages = [list(stage["Layers"]) for stage in model["MainLayers"]]
    result, basis = _shared(model, stages), stages[0][0]
    result.layout["z_dim"] = saved.setting("z_dim")
    result.tensors["basis.patterns"] = basis.tensor("Basis")[None]
    result.tensors["to_weights.weight"] = basis["LinearLayer"].tensor("weight")[..., None, None]
    result.copy(model["AggregationLayer"]["Layer"], "to_picture", "weight")
    return result


def discriminator(saved: Saved) -> Translation:
    model = saved["Model"]
    layers = [list(stage["Layers"]) for stage in model["MainLayers"]][::-1]
    stages = [[transition, *blocks] for *blocks, transition in layers]
    result, basis = _shared(model, stages), stages[0][0]
    result.tensors["basis.patterns"] = basis["Basis"].tensor("weight").transpose(0, 1)
    result.tensors["judge.weight"] = basis["LinearLayer"].tensor("weight")[..., None, None]
    result.copy(model["ExtractionLayer"]["Layer"], "from_picture", "weight")
    return result
