"""Leagues, local boards, and rescoring."""

import json
import shutil

import numpy as np
import pytest
from support import TINY, bar_pictures, contents, write_npz

import zoo
from benchmarks import rescore
from zoo.cli import main
from zoo.evaluation import leaderboard
from zoo.models import card, records


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert main(["leaderboard", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def bundle(monkeypatch, *folders):
    for module in (leaderboard, rescore):
        monkeypatch.setattr(module, "bundled_models", lambda: {folder.name: folder for folder in folders})


def test_the_leaderboard_ranks_only_within_a_protocol(model, bars, tmp_path, monkeypatch, printed, tiny_backbone):
    other = zoo.finetune(model, bars, out=tmp_path / "other", kimg=0.4)
    fids = {folder.name: zoo.evaluate(folder, bars, n=30, save=True)["fid"] for folder in (model, other)}
    zoo.evaluate(model, bars, n=31, save=True)
    zoo.evaluate(model, f"{bars}[:50]", n=30, save=True)
    zoo.evaluate(model, bars, n=30, backbone="dinov2", save=True)
    bundle(monkeypatch, *sorted((model, other), key=lambda folder: -fids[folder.name]))
    boards = printed()
    assert [len(board["rows"]) for board in boards] == [2, 1, 1, 1]
    assert [row["fid"] for row in boards[0]["rows"]] == sorted(fids.values())


def test_equal_budgets_and_flagships_have_boards_of_their_own(
    model, bars, tmp_path, monkeypatch, printed, tiny_backbone
):
    equal = zoo.train("auto", bars, out=tmp_path / "a", reference_minutes=1e-4, checks=0, **TINY).rename(tmp_path / "e")
    flagship = zoo.train("auto", bars, out=tmp_path / "b", kimg=0.008, checks=0, **TINY).rename(tmp_path / "f")
    for folder in (model, flagship, equal):
        zoo.evaluate(folder, bars, n=30, save=True)
    bundle(monkeypatch, model, flagship, equal)
    assert [(board["league"], *(row["name"] for row in board["rows"])) for board in printed()] == [
        ("Equal compute", "e"),
        ("Flagships", "f"),
        ("Other models", "model"),
    ]


def test_a_run_and_another_tools_pictures_join_the_bundled_models_of_their_protocol(
    model, finished_run, bars, tmp_path, monkeypatch, printed, tiny_backbone
):
    zoo.evaluate(model, bars, n=30, seed=1, backbone="dinov2", save=True)
    zoo.evaluate(model, bars, n=31, backbone="dinov2", save=True)
    bundle(monkeypatch, model)
    board, theirs = tmp_path / "board", write_npz(tmp_path / "theirs.npz", 45, seed=1)
    printed("--board", board, "--add", finished_run / "release", "--data", bars, "-n", 30, "--backbone", "dinov2")
    (table,) = printed("--board", board, "--add", theirs, "--data", bars)
    rows = {row["name"]: row for row in table["rows"]}
    assert (next(iter(rows)), set(rows)) == ("theirs.npz", {"theirs.npz", "run", "model"})
    for name, source in (("run", finished_run), ("theirs.npz", theirs)):
        assert rows[name]["fd-dinov2"] == zoo.evaluate(source, bars, 30, backbone="dinov2")["fd-dinov2"]
    assert (rows["run"]["minutes"] > 0, rows["theirs.npz"]["minutes"]) == (True, None)
    assert not any(str(tmp_path.parent).encode() in content for content in contents(board).values())


def test_another_protocol_is_refused_before_any_scoring(model, bars, tmp_path, refused, tiny_backbone):
    zoo.enter(model, board := tmp_path / "board", bars, n=30)
    before, few = contents(board), write_npz(tmp_path / "few.npz", 20)
    tiny_backbone.clear()
    for source, *options in (
        (few, "--data", bars),
        (model, "--data", few),
        (model, "--data", bars, "-n", 31),
        (model, "--data", bars, "--backbone", "resnet18"),
        (model, "--data", bars, "--size", 20),
    ):
        assert "one protocol" in refused("leaderboard", "--board", board, "--add", source, "--name", "x", *options)
    assert (tiny_backbone, contents(board)) == ([], before)


def test_later_entries_meet_the_reference_at_its_first_size(model, bars, tmp_path, tiny_backbone):
    first = zoo.enter(model, tmp_path / "board", bars, n=30, size=24)
    assert zoo.enter(bars, tmp_path / "board", bars).score.protocol == first.score.protocol


def test_a_model_that_copies_its_pictures_is_marked_and_shows_none(model, bars, tmp_path, printed, tiny_backbone):
    card.record(model, copies=records.Copies(share=1, samples=256, training_pictures=90))
    board, page = tmp_path / "board", tmp_path / "page.html"
    (table,) = printed("--board", board, "--add", model, "--data", bars, "-n", 30, "--html", page)
    assert (table["rows"][0]["memorising"], leaderboard.read_entries(board)[0].strip) == (True, None)
    assert ("copies training pictures" in page.read_text(), "image/png" in page.read_text()) == (True, False)


def test_the_text_has_a_table_for_each_board(capsys):
    assert main(["leaderboard"]) == 0
    tables = [table.splitlines() for table in capsys.readouterr().out.split("\n\n")]
    assert [[title, *(row.split()[0] for row in rows)] for title, _, *rows in tables] == [
        [f"{board.league}: {board.protocol}", *(entry.name for entry in board.entries)]
        for board in leaderboard.boards()
    ]


def test_entries_copied_from_another_board_are_refused(model, bars, tmp_path, refused, tiny_backbone):
    for name, count in (("a", 30), ("b", 31)):
        zoo.enter(model, tmp_path / name, bars, name, n=count)
    shutil.copy(tmp_path / "b/b.score.json", tmp_path / "a")
    assert "b.score.json has another" in refused("leaderboard", "--board", tmp_path / "a")


def test_any_name_is_kept_and_only_a_given_name_replaces_an_entry(model, bars, tmp_path, refused, tiny_backbone):
    board, names = tmp_path / "board", ["model", "../up", ".hidden", "a/b: c?", "日本語" * 20]
    for name in names:
        zoo.enter(bar_pictures(30)[0], board, bars, name)
    assert "already has an entry" in refused("leaderboard", "--board", board, "--add", model, "--data", bars)
    zoo.enter(model, board, bars, "model")
    seeds = {entry.name: entry.score.seed for entry in leaderboard.read_entries(board)}
    assert seeds == dict.fromkeys(names) | {"model": 0}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--add cgan.fashion", "--board"),
        ("--board new", "no entries"),
        ("--board new --add cgan.fashion", "--data"),
        ("--board file", "is a file"),
        ("--data fashion", "--add"),
        ("--html file", ".html"),
    ],
)
def test_mistakes_are_named(arguments, cause, tmp_path, monkeypatch, refused):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    assert cause in refused("leaderboard", *arguments.split())
    assert contents(tmp_path) == {tmp_path / "file": b"mine"}


def test_rescoring_mends_a_wrong_score_and_needs_the_same_pictures(model, bars, tmp_path, monkeypatch, tiny_backbone):
    zoo.evaluate(model, bars, n=30, seed=3, metrics="fd-dinov2", save=True)
    true = records.read_metrics(model)
    records.write(
        true.with_score(true.scores[0].model_copy(update={"values": {"fd-dinov2": 0}})), model / "metrics.json"
    )
    bundle(monkeypatch, model)
    monkeypatch.setattr(rescore, "read_recipe", lambda name: {"data": bars.name})
    np.savez(tmp_path / bars.name, images=bar_pictures(90, seed=1)[0])
    with pytest.raises(zoo.ZooError, match="does not hold the pictures"):
        list(rescore.rows(["model"], tmp_path))
    assert [row[2] for row in rescore.rows(["model"], bars.parent)] == ["0"]
    assert records.read_metrics(model).scores == true.scores
