"""The networks of NVlabs/stylegan2-ada-pytorch and NVlabs/stylegan3, in the zoo's terms."""

from typing import Any

from zoo.models.importing.saved import Saved
from zoo.models.importing.translation import Translation, check_filter, check_resamplers, one_of, spec_of
from zoo.networks.styles.discriminator import WHOLE_BATCH
from zoo.spec import Spec

PATHS = {"skip": "skip", "resnet": "residual", "orig": "plain"}


def spec(generator: Saved) -> Spec:
    return spec_of(*map(generator.setting, ("img_resolution", "img_channels", "c_dim")))


def _start(network: Saved) -> Translation:
    check_resamplers(network, "resample_filter")
    for module in network.descendants():
        if "activation" in module.state:
            one_of(dict.fromkeys(["lrelu", "linear"]), module, "activation")
    return Translation()


def _mapping(result: Translation, mapping: Saved, target: str) -> None:
    layers = [layer for layer in mapping if not layer.path.endswith(".embed")]
    result.layout["mapping_layers"] = len(layers)
    for index, layer in enumerate(layers):
        one_of({"lrelu": None}, layer, "activation")
        result.copy(layer, f"{target}.layers.{index}")
    if layers:
        result.layout["mapping_width"] = len(layers[0].tensor("bias"))
        result.layout["mapping_rate"] = layers[0].setting("bias_gain")
    if "embed" in mapping:
        weight, bias = (mapping["embed"].tensor(name) for name in ("weight", "bias"))
        result.tensors |= {f"{target}.encode_label.weight": weight.T, f"{target}.label_bias": bias}
        result.layout["label_dim"] = len(bias)


def _styles(generator: Saved) -> Translation:
    result = _start(generator)
    _mapping(result, generator["mapping"], "to_style")
    result.layout |= {name: generator.setting(name) for name in ("z_dim", "w_dim")}
    # These files know one mean for all classes.
    centre = generator["mapping"].tensor("w_avg")
    result.tensors["centres"] = centre.expand(max(1, generator.setting("c_dim")), -1)
    return result


def _modulated(result: Translation, layer: Saved, target: str) -> None:
    result.copy(layer, target)
    result.copy(layer["affine"], f"{target}.style")


def second_generator(generator: Saved) -> Translation:
    result, blocks = _styles(generator), list(generator["synthesis"])
    first = blocks[0]["conv1"]
    result.tensors["start.constant"] = blocks[0].tensor("const")[None]
    result.layout |= {
        "widths": [len(block["conv1"].tensor("bias")) for block in blocks],
        "paths": one_of(PATHS, blocks[0], "architecture"),
        "clamp": first.setting("conv_clamp"),
        "noise": "noise_const" in first,
    }
    for level, block in enumerate(blocks):
        for old, new in {"conv0": f"blocks.{level}.up", "conv1": f"blocks.{level}.layer"}.items():
            if old in block:
                _modulated(result, block[old], new)
            if old in block and "noise_const" in block[old]:
                result.tensors[f"{new}.grain.constant"] = block[old].tensor("noise_const")
                result.tensors[f"{new}.grain.strength"] = block[old].tensor("noise_strength")
        if "skip" in block:
            result.copy(block["skip"], f"blocks.{level}.shortcut", "weight")
        if "torgb" in block:
            _modulated(result, block["torgb"], f"to_picture.{level}")
    return result


def third_generator(generator: Saved) -> Translation:
    result, synthesis = _styles(generator), generator["synthesis"]
    waves, *layers, last = synthesis
    result.layout |= {
        "layers": len(layers),
        "widths": [len(layer.tensor("bias")) for layer in layers],
        "critical_layers": synthesis.setting("num_critical"),
        "margin": synthesis.setting("margin_size"),
        "output_scale": synthesis.setting("output_scale"),
        "first_cutoff": layers[0].setting("in_cutoff"),
        # These two are kept only if they were given.
        "first_stopband": synthesis.setting("first_stopband", 2**2.1),
        "last_stopband_ratio": synthesis.setting("last_stopband_rel", 2**0.3),
        "kernel": layers[0].setting("conv_kernel"),
        "filter_size": layers[0].setting("down_taps") // layers[0].setting("down_factor"),
        "radial": layers[0].setting("down_radial"),
        "clamp": layers[0].setting("conv_clamp"),
    }
    result.copy(waves, "waves", "weight", "phases", "transform")
    result.copy(waves["affine"], "waves.pose")
    result.tensors |= {"waves.frequencies": waves.tensor("freqs"), "magnitude.value": last.tensor("magnitude_ema")}
    _modulated(result, last, "to_picture")
    for index, layer in enumerate(layers):
        _modulated(result, layer, f"layers.{index}")
        result.tensors[f"layers.{index}.magnitude.value"] = layer.tensor("magnitude_ema")
    return result


def check_third_filters(saved: Saved, generator: Any) -> None:
    _, *layers, _ = saved["synthesis"]
    for theirs, ours in zip(layers, generator.layers, strict=True):
        check_filter(theirs, "up_filter", ours.up_taps)
        check_filter(theirs, "down_filter", ours.down_taps)


def discriminator(saved: Saved) -> Translation:
    result, last = _start(saved), saved["b4"]
    blocks = [block for block in saved if "conv0" in block][::-1]
    result.layout |= {
        "widths": [len(last["conv"].tensor("bias")), *(len(block["conv0"].tensor("bias")) for block in blocks)],
        "paths": one_of(PATHS, last, "architecture"),
        "clamp": last["conv"].setting("conv_clamp"),
        "deviation_channels": 0,
    }
    if "mbstd" in last:
        result.layout["deviation_channels"] = last["mbstd"].setting("num_channels")
        result.layout["deviation_group"] = last["mbstd"].setting("group_size") or WHOLE_BATCH
    for level, block in enumerate([last, *blocks]):
        if "fromrgb" in block:
            result.copy(block["fromrgb"], f"from_picture.{level}")
        if level:
            result.copy(block["conv0"], f"blocks.{level}.layer")
            result.copy(block["conv1"], f"blocks.{level}.down")
        if "skip" in block:
            result.copy(block["skip"], f"blocks.{level}.shortcut", "weight")
    for old, new in {"conv": "last", "fc": "hidden", "out": "judge"}.items():
        result.copy(last[old], new)
    if "mapping" in saved:
        _mapping(result, saved["mapping"], "of_label")
        result.layout["projection_dim"] = len(last["out"].tensor("bias"))
    return result
