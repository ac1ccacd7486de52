import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.cli.arguments import parse
from zoo.pictures.sources import Survey
from zoo.spec import Size
from zoo.training.planning import choose_settings
from zoo.training.recipe import bundled_recipes, read_recipe, resolve

CLEAN = "method: nsgan\ndata: mnist\nlr: 0.0002\nbetas: [0.0, 0.99]\nr1_gamma: 1.0\nsize: 96x64\n"


def resolved(tmp_path, content, **overrides):
    path = tmp_path / "recipe.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return resolve(read_recipe(path), overrides)


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.0002", "2e-4").replace("0.0,", "0,").replace("1.0", "1"),
        CLEAN.replace("0.0002", '"0.0002"').replace("r1_gamma", "r1-gamma").replace("96x64", "[96, 64]"),
        CLEAN.replace("\n", "  # note\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
)
def test_recipes_as_people_type_and_save_them(tmp_path, typed):
    recipe = resolved(tmp_path, typed)
    assert recipe == resolved(tmp_path, CLEAN)
    assert (recipe.settings.lr, recipe.settings.betas) == (2e-4, (0.0, 0.99))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "widht: 8", "'widht'. Did you mean 'width'"),
        (CLEAN + "n_critic: 5", "key for nsgan: 'n_critic'"),
        (CLEAN + "lr: 0.1", "'lr' is given again on line 7"),
        (CLEAN + "r1-gamma: 2", "twice"),
        (CLEAN + "batch: 0", "batch: Input should be greater"),
        (CLEAN + "batch: yes", "batch cannot be yes or no"),
        (CLEAN + "minutes: inf", "finite"),
        (CLEAN + "minutes: 1:30", "minutes: Input should be a valid number"),
        (CLEAN + "minutes: 1\nkimg: 1", "not both"),
        (CLEAN.replace("0.0002", "0,0002"), "lr: Input should be a valid number"),
        (CLEAN.replace("96x64", "4000"), "Try --size 1024x1024"),
        (CLEAN + "seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        (CLEAN + "seed: &a 1\nbatch: *a", "aliases"),
        ("method:nsgan", "space after the colon"),
        ("data: mnist", "names no method"),
        ("method: nsgan", "names no data"),
        ("method: wgan_gp", "Did you mean 'wgan-gp'"),
        ("[" * 5000, "not valid YAML"),
    ],
)
def test_a_faulty_recipe_names_its_fault(tmp_path, content, message):
    with pytest.raises(zoo.ZooError, match=message):
        resolved(tmp_path, content)


def test_leading_zeros_are_not_octal(tmp_path):
    assert resolved(tmp_path, CLEAN + "seed: 010").run.seed == 10


def test_a_budget_replaces_the_recipes_other_budget(tmp_path):
    run = resolved(tmp_path, CLEAN + "minutes: 10", kimg=2).run
    assert (run.minutes, run.kimg) == (None, 2)


def test_any_field_can_be_set_on_the_command_line(tmp_path):
    words = ["train", "--lr", "2e-4", "nsgan", "--data=mnist", "--betas", "[0, 0.99]", "--r1-gamma=1", "--out", "a,b"]
    options = parse([*words, "--size", "96x64"])
    assert (options.pop("command"), options.pop("out")) == ("train", "a,b")
    assert resolve(read_recipe(options.pop("recipe")), options) == resolved(tmp_path, CLEAN)


def test_a_credit_is_text_and_stays_with_its_own_data():
    options = parse(["train", "nsgan", "--data", "mine", "--data-credit", "Makers, CC-BY (4.0)", "--out", "run"])
    recipe = {"method": "nsgan", "data": options["data"], "data_credit": options["data_credit"]}
    credits = [resolve(recipe, {"data": data}).run.data_credit for data in (None, "mine", "other")]
    assert credits == ["Makers, CC-BY (4.0)", "Makers, CC-BY (4.0)", None]


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_bundled_recipe_holds_only_what_differs_from_the_defaults(name):
    fields = read_recipe(name)
    recipe = resolve(fields)
    defaults = recipe.method.Settings()
    assert name == f"{recipe.run.method}.{recipe.run.data.partition(':')[0]}"
    repeated = {key for key, value in defaults if key in fields and getattr(recipe.settings, key) == value}
    chosen = (
        choose_settings(Survey(1, [], True), Size(32, 32), 1, 1, on_gpu=False).keys()
        if recipe.run.method == "auto"
        else set()
    )
    assert repeated <= chosen <= fields.keys()


def typed_layout(*options):
    fields = parse(["train", "r3gan", "--out", "run", *options])
    return resolve({"method": "r3gan", "data": "mnist"}, {k: v for k, v in fields.items() if "layout" in k})


@pytest.mark.parametrize(
    "options",
    [
        ["--layout", "{widths: [64, 32], blocks: [2]}"],
        ['--layout={"widths": [64, 32], "blocks": 2}'],
        ["--layout.widths", "64,32", "--layout.blocks", "[2]"],
        ["--layout", "{widths: [64, 32]}", "--layout.blocks", "2"],
        ["--layout", "{widths: [64, 32]}", "--layout", "{blocks: 2}"],
        ["--layout.blocks", "3", "--layout", "{widths: [64, 32], blocks: 4}", "--layout.blocks", "2"],
    ],
)
def test_mappings_and_lists_as_people_type_them_in_a_command(options):
    layout = typed_layout(*options).settings.layout
    assert (layout.widths, layout.blocks) == ((64, 32), (2,))


def test_entries_take_dashes_and_only_a_switch_needs_no_value():
    layout = typed_layout("--layout", "{group-sizes: 8}", "--layout.bounded").settings.layout
    assert (layout.group_sizes, layout.bounded) == ((8,), True)
    with pytest.raises(zoo.ZooError, match=r"--layout\.patch needs a value"):
        typed_layout("--layout.patch")


SPELLINGS = [
    lambda size: {"layout": {"group_sizes": size}},
    lambda size: {"layout": {"group-sizes": size}},
    lambda size: {"layout.group_sizes": size},
    lambda size: {"layout.group-sizes": size},
]


@given(st.lists(st.sampled_from(SPELLINGS), min_size=1, max_size=5))
def test_the_last_layer_wins_however_each_spells_an_entry(spellings):
    layers = [spelt(size) for size, spelt in enumerate(spellings, 1)]
    layout = resolve({"method": "r3gan", "data": "mnist", "layout": {"expansion": 3}}, *layers).settings.layout
    assert (layout.group_sizes, layout.expansion) == ((len(layers),), 3)


def test_an_entry_left_empty_in_a_file_is_not_given(tmp_path):
    assert resolved(tmp_path, "method: r3gan\ndata: mnist\nlayout.patch:\n").settings.layout.patch == 1


def test_an_entry_in_both_spellings_is_refused():
    with pytest.raises(zoo.ZooError, match="group_sizes twice"):
        typed_layout("--layout", "{group-sizes: 8, group_sizes: 4}")


@pytest.mark.parametrize("option", ["--model.lr", "--data.batch_size", "--out.name", "--recipe.lr"])
def test_an_argument_of_the_command_has_no_entries(option, capsys):
    with pytest.raises(SystemExit):
        parse(["finetune", "gan.fashion", "--data", "mnist", "--out", "run", option, "1"])
    assert f"unrecognized arguments: {option}" in capsys.readouterr().err


def test_a_broken_mapping_names_its_option():
    with pytest.raises(zoo.ZooError, match="--layout is not valid YAML"):
        typed_layout("--layout", "{widths: [64, 32}")


@pytest.mark.parametrize("path", ["runs/small, short", "[old]", "{old}"])
def test_a_teachers_path_stays_text(path):
    assert parse(["train", "distillation", "--out", "run", "--teacher", path])["teacher"] == path
