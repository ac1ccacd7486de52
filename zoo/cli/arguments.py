"""The command line's grammar. Options that are not given are left to the defaults of the Python functions."""

import argparse
import os
from collections import deque
from collections.abc import Sequence
from typing import Any

from zoo.overrides import overridden, underscored
lazy from zoo.validation import parse_yaml

MODEL = "a bundled name, a model folder, a run folder, user/repo[@revision] or a .pkl"
DATA = (
    "a folder or zip of pictures, user/repo on the Hub, mnist, fashion, cifar10, moving-mnist, an IDX folder "
    "or an .npz; "
    "add :train, :test or :train[:1000]"
)
TRANSPARENCY = "white (the default) lays pictures on white; keep learns their alpha channel"
SIZE = "S or WxH: pictures are scaled to cover it, then cropped at the centre"
FRAMES = "read animations and frame folders as clips of this length, or auto"
OTHER_FIELDS = "Any other recipe field is an option too: --lr 1e-3, --conditional, --betas '[0, 0.99]'."
TEXT_FIELDS = ("teacher", "data_title", "data_credit", "data_limits")  # a comma in them makes no list
NOT_FIELDS = ("--help", "--out", "--data", "--recipe", "--model", "--command")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="zoo", description="Load, train, score and publish GANs.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=epilog,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )

    listing = command("list", "list the bundled models")

    sample = command("sample", "draw pictures from a model")
    sample.add_argument("model", help=MODEL)
    sample.add_argument("-n", type=int, help="how many (default: 64)")
    sample.add_argument("--seed", type=int, help="default: 0")
    sample.add_argument("--label", help="a class name or index; or a vector, as --label=-1,0.5")
    sample.add_argument("--truncation", type=float, help="below 1, more typical and less varied pictures")
    sample.add_argument("--category", type=int, help="infogan: the categorical code")
    sample.add_argument(
        "--codes", type=lambda text: text.split(","), help="infogan: continuous codes, as --codes=-1,0.5"
    )
    sample.add_argument(
        "--original-seeds",
        action="store_true",
        help="StyleGANs, r3gan: picture i is the one that the original tools draw for the seed S + i",
    )
    sample.add_argument("--constant-noise", action="store_true", help="stylegan2: the same grain in every picture")
    sample.add_argument("--frames", type=int, help="mocogan: the length of a clip (default: as in training)")
    sample.add_argument("--hold", help="mocogan: content or motion, which all clips then share")
    sample.add_argument("--out", required=True, help="grid.png, folder/ or samples.npz; for clips, also grid.gif")

    train = command("train", "train a recipe; the same command resumes it", OTHER_FIELDS)
    train.add_argument("recipe", help="auto, another method, a bundled recipe or a YAML file")
    train.add_argument("--teacher", help="distillation: a ddpm model; without one, it trains its own first")
    finetune = command("finetune", "train a released model further on new data", OTHER_FIELDS)
    finetune.add_argument("model", help=MODEL)
    finetune.add_argument("--recipe", help="plain, diffaugment, ada, frozen, projected, loosened or a YAML file")
    for run in (train, finetune):
        run.add_argument("--data", help=DATA)
        run.add_argument("--minutes", help="training time (default: 10)")
        run.add_argument("--kimg", help="thousands of real pictures to show, instead of --minutes")
        run.add_argument(
            "--reference-minutes", help="or the work that the leaderboard's reference machine does in them"
        )
        run.add_argument("--size", help=SIZE)
        run.add_argument("--transparency", help=TRANSPARENCY)
        run.add_argument("--devices", help="GPUs, or CPU processes if there is no GPU (default: 1)")
        run.add_argument("--seed", help="default: 0")
        run.add_argument("--checkpoint-seconds", help="time between saves (default: 60)")
        run.add_argument("--score", metavar="BACKBONE", help="follow the run with a score; resnet18 is quick")
        run.add_argument("--out", required=True, help="the run folder")

    data = command("data", "show what training would see, and list what was left out")
    data.add_argument("data", help=DATA)
    data.add_argument("--size", help=SIZE)
    data.add_argument("--transparency", choices=["white", "keep"], help=TRANSPARENCY)
    data.add_argument("--frames", help=FRAMES)
    data.add_argument("--out", help="grid.png, of some of the pictures; or prepared.npz, of all")

    copies = command("copies", "find the share of samples that are near-copies of training pictures")
    copies.add_argument("source", help=f"{MODEL}; or pictures, given like --data")
    copies.add_argument("--data", required=True, help=f"the training pictures: {DATA}")
    copies.add_argument("--out", help="pairs.png: the closest samples, each above its training picture")
    copies.add_argument("--save", action="store_true", help="record the share in the model's folder and card")

    evaluate = command("evaluate", "score a model, or any tool's pictures")
    evaluate.add_argument("source", help=f"pictures, given like --data; or {MODEL}")
    evaluate.add_argument("--data", required=True, help=f"the reference: {DATA}")
    evaluate.add_argument("-n", type=int, help="pictures to score (default: 10,000 samples, or all given pictures)")
    evaluate.add_argument("--metrics", help="some of fid,is,kid,precision,recall (default: all)")
    evaluate.add_argument("--save", action="store_true", help="record the score in the model's folder and card")

    leaderboard = command("leaderboard", "rank the bundled models, or a board of your own; one table per protocol")
    leaderboard.add_argument("--html", metavar="FILE", help="write one page, with samples and plots")
    leaderboard.add_argument("--board", metavar="FOLDER", help="a local board")
    leaderboard.add_argument("--add", metavar="SOURCE", help="score a model or pictures, and put it on that board")
    leaderboard.add_argument("--name", help="of the new entry (default: that of its folder)")
    leaderboard.add_argument("--data", help=f"the reference, unless the board has a public one: {DATA}")
    leaderboard.add_argument("-n", type=int, help="pictures to score (default: the board's, or as for evaluate)")
    for scoring in (evaluate, leaderboard):
        scoring.add_argument("--backbone", help="inception (the default), resnet18 or dinov2")
        scoring.add_argument("--seed", type=int, help="of the samples (default: 0)")
        scoring.add_argument("--size", help=SIZE)
        scoring.add_argument("--devices", type=int, help="GPUs to share the work (default: 1)")
    for comparing in (copies, evaluate, leaderboard):
        comparing.add_argument("--frames", help=f"{FRAMES}; needed only if both sides are files")
    for drawing in (sample, evaluate, leaderboard):
        drawing.add_argument("--steps", type=int, help="denoising models: more are slower and usually better")
        drawing.add_argument("--sampler", help="denoising models: ddim, euler, heun, ancestral, langevin or renoise")
        drawing.add_argument("--guidance", type=float, help="conditional denoising models: above 1, truer to the label")

    probe = command("probe", "measure how well a model follows labels, classifies, encodes or adds detail")
    probe.add_argument("model", help=MODEL)
    probe.add_argument("--data", required=True, help=f"the pictures to measure on: {DATA}")
    probe.add_argument("--fit", help="other labelled pictures, for what a probe must learn first")
    probe.add_argument("--save", action="store_true", help="record the figures in the model's folder and card")

    push = command("push", "upload a model to the Hugging Face Hub")
    push.add_argument("model", help=MODEL)
    push.add_argument("repo_id", help="user/repo")
    push.add_argument("--public", action="store_true", help="let everyone see it (default: private)")
    push.add_argument("--allow-copies", action="store_true", help="publish a model that copies its training pictures")
    push.add_argument("--replace-card", action="store_true", help="overwrite a card that was edited on the Hub")

    convert = command("convert", "turn a StyleGAN2, StyleGAN3 or R3GAN .pkl into a model folder; nothing in it is run")
    convert.add_argument("file")
    convert.add_argument("--out", required=True, help="a new folder")

    classify = command("classify", "acgan, infogan: print the class of each picture")
    sweep = command("sweep", "infogan: a row per category, along which one continuous code runs")
    encode = command("encode", "bigan: write the z and the features of pictures")
    reconstruct = command("reconstruct", "bigan: pictures above what the model draws from their z")
    levels = command("levels", "lapgan: samples as each level leaves them")
    refine = command("refine", "lapgan: small pictures above what the model makes of them")
    mix = command("mix", "StyleGANs: a row shares its coarse styles, a column its fine ones")
    for tool in (mix, classify, sweep, encode, reconstruct, levels, refine):
        tool.add_argument("model", help=MODEL)
    for tool in (classify, encode, reconstruct, refine):
        tool.add_argument("--data", required=True, help=f"a picture; or {DATA}")
    for tool in (reconstruct, levels, refine, mix):
        tool.add_argument("-n", type=int, help="how many pictures to show")
    for tool in (sweep, levels, refine, mix):
        tool.add_argument("--seed", type=int, help="default: 0")
    for tool in (sweep, reconstruct, levels, refine, mix):
        tool.add_argument("--out", required=True, help="grid.png")
    sweep.add_argument("--code", type=int, help="which continuous code (default: 0)")
    sweep.add_argument("--steps", type=int, help="pictures in a row (default: 9)")
    mix.add_argument("--split", type=int, help="the first fine style (default: half way)")
    mix.add_argument("--truncation", type=float, help="default: 1")
    encode.add_argument("--out", required=True, help="codes.npz")

    lab = command("lab", "run an experiment on the theory of GANs, and plot it")
    lab.add_argument(
        "name", help="optimal-discriminator, oscillation, vanishing-gradient, parallel-lines, clipping or mode-collapse"
    )
    lab.add_argument("--methods", help="mode-collapse: those to compare (default: gan,nsgan,wgan,wgan-gp)")
    lab.add_argument("--seed", type=int, help="default: 0")
    lab.add_argument("--out", help="the plot (default: NAME.png)")

    for printing in (data, copies, lab, classify, listing, evaluate, probe, leaderboard):
        printing.add_argument("--json", dest="as_json", action="store_true", help="print one JSON value")
    return parser


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    parser = _parser()
    if not arguments:
        parser.parse_args(["--help"])
    if arguments[0] not in ("train", "finetune"):
        return vars(parser.parse_args(arguments))
    known, fields = _split_fields(arguments)
    return vars(parser.parse_args(known)) | fields


def _split_fields(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Take out `--field value` pairs. Fields depend on the method, so the recipe checks them, not the parser."""
    known: list[str] = []
    fields: dict[str, Any] = {}
    words = deque(arguments)
    while words:
        option, equals, value = (word := words.popleft()).partition("=")
        if not option.startswith("--") or option.partition(".")[0] in NOT_FIELDS:
            known.append(word)
            continue
        key = underscored(option[2:])
        given: Any = True  # a switch, as in --conditional
        if equals or (words and not words[0].startswith("--")):
            value = value if equals else words.popleft()
            given = value if key in TEXT_FIELDS else _structured(value, option)
        fields = overridden(fields, {key: given})
    return known, fields


def _structured(value: str, option: str) -> Any:
    """A mapping as in a recipe file, a list with or without its brackets, or else the text."""
    if value.startswith("{"):
        return parse_yaml(os.fsencode(value), option)
    items = [item.strip() for item in value.strip("[]()").split(",")]
    return items if len(items) > 1 or value.startswith("[") else value
