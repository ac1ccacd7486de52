"""Folders and zips as people have them, and the cache of their pixels."""

import io
import json
import os
import shutil
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import TINY, bar_pictures, put, read, shared_data

import zoo
from zoo import storage
from zoo.cli import main
from zoo.pictures import cache, formats, listing, packing
from zoo.pictures.decoding import opaque

BESIDE = (("test/", "it lies outside the split train"),)
IMAGES = bar_pictures(12, channels=3)[0]


def encoded(pixels, kind="PNG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def png(width, height, depth, colour_type, rows):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.fixture
def folder(tmp_path):
    for index, image in enumerate(IMAGES):
        put(tmp_path / f"pictures/{'ab'[index // 6]}/{index:02}.png", image)
    return tmp_path / "pictures"


@pytest.fixture
def decodings(monkeypatch):
    names, decode = [], packing.decode
    monkeypatch.setattr(packing, "decode", lambda file, name, *rest: names.append(name) or decode(file, name, *rest))
    return names


def test_every_png_variant_gives_its_published_pixels():
    with np.load(shared_data("formats/pngsuite-rgba.npz")) as published:
        assert len(published) == 161
        for name, right in published.items():
            path = shared_data("formats/pngsuite") / f"{name.removesuffix('.png')}.png"
            kept, on_white = read(path, transparency="keep").with_channels(4), read(path).with_channels(3)
            shows = np.where(right[..., 3:] > 0, True, [False, False, False, True])
            assert np.abs(kept.images[0].astype(int) - right)[shows].max() <= 1, name
            assert np.abs(on_white.images[0].astype(int) - opaque(right)).max() <= 1, name


def test_all_eight_orientations_give_one_scene():
    images = read(shared_data("formats/exif-orientation"), size="90x60").images.astype(int)
    assert len(images) == 8
    assert np.abs(images - images[0]).mean((1, 2, 3)).max() < 3 < np.abs(images[0, :, ::-1] - images[0]).mean() / 5


@pytest.mark.parametrize(
    "kind", ["avif", "bmp", "gif", "heic", "ico", "jp2", "jpg", "pcx", "ppm", "qoi", "tga", "webp"]
)
def test_formats(tmp_path, kind):
    if not formats.has_picture_suffix(f"a.{kind}") or Image.registered_extensions().get(f".{kind}") not in Image.SAVE:
        pytest.skip(f"this Pillow cannot write {kind}")
    put(tmp_path / f"A.{kind.upper()}", Image.new("RGB", (32, 32), (200, 100, 50)))
    assert read(tmp_path).images[0, 9, 9].tolist() == pytest.approx([200, 100, 50], abs=4)


def test_a_file_that_needs_a_decoder_says_so(folder, monkeypatch):
    monkeypatch.setattr(formats, "_readable_suffixes", lambda: {".png"})
    (folder / "a/IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypnone" * 4)
    (folder / "a/IMG_2.NEF").write_bytes(encoded(IMAGES[0], "TIFF"))
    (_, heic), (_, raw) = read(folder).left_out
    assert "pip install pillow-heif" in heic
    assert "only the thumbnail" in raw


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_colour_keeps_its_tones(tmp_path, white):
    values = np.rint(IMAGES[0] * (white / 255)).astype(">u2")
    (tmp_path / "deep.png").write_bytes(png(16, 16, 16, 2, b"".join(b"\0" + row.tobytes() for row in values)))
    put(tmp_path / "plain.png", IMAGES[1])
    assert np.array_equal(read(tmp_path).images, IMAGES[:2])


@pytest.mark.parametrize("white", [1, 255])
def test_floats_keep_their_tones_unless_black_is_a_guess(tmp_path, white):
    put(tmp_path / "a.tif", IMAGES[0, ..., 0] * np.float32(white / 255))
    put(tmp_path / "b.tif", IMAGES[0, ..., 0] - np.float32(128))
    pictures = read(tmp_path)
    assert np.array_equal(pictures.images, IMAGES[:1, ..., :1])
    assert "negative" in dict(pictures.left_out)["b.tif"]


def test_deep_transparency_has_no_dark_edge(tmp_path):
    values = np.zeros((32, 32, 2), ">u2")
    values[:, :15] = 4095, 65535
    (tmp_path / "deep.png").write_bytes(png(32, 32, 16, 4, b"".join(b"\0" + row.tobytes() for row in values)))
    assert read(tmp_path, size=8).images.min() == 255
    assert read(tmp_path, size=8, transparency="keep").images[0, 0, [0, 7]].tolist() == [[255, 255], [255, 0]]


def test_odd_exif_costs_no_picture(tmp_path):
    entries = struct.pack("<HHIHH", 274, 3, 1, 6, 0) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    put(tmp_path / "a.png", np.rot90(IMAGES[0]), exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4))
    put(tmp_path / "b.png", IMAGES[1], exif=b"Exif\0\0 no table of tags")
    assert np.array_equal(read(tmp_path).images, IMAGES[:2])


def test_any_file_name(tmp_path):
    names = [
        "-x [1]: y.png",
        "IMG0001",
        "a\nb\x1b.png",
        "wrong.jpg",
        "z.png?w=640",
        "é猫.png",
        os.fsdecode(b"\xff.png"),
    ]
    for name, image in zip(names, IMAGES, strict=False):
        (tmp_path / name).write_bytes(encoded(image))
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "gone.png").symlink_to("nowhere")
    (tmp_path / "notes.txt").write_text("Pictures from the garden, 2026")
    pictures = read(tmp_path)
    assert sorted(map(bytes, pictures.images)) == sorted(map(bytes, IMAGES[:7]))
    assert all(name.isprintable() for name in pictures.names)
    assert [name for name, _ in pictures.left_out] == ["gone.png", "notes.txt", "pipe.png"]


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_zip_gives_what_its_folder_gives(folder, tmp_path, separator):
    files = {f"set/train/{path.relative_to(folder)}": path.read_bytes() for path in sorted(folder.glob("*/*"))[::-1]}
    files |= {"__MACOSX/set/._1.png": b"x", "set/train/a/Thumbs.db": b"x", "set/test/a/1.png": encoded(IMAGES[3])}
    files |= {"set/train/run/zoo-run.json": b"", "set/train/run/samples/1.png": encoded(IMAGES[0]), "set/": b""}
    path = write_zip(tmp_path / "Set.ZIP", {name.replace("/", separator): file for name, file in files.items()})
    assert (read(path).digest, read(path).classes, read(path).left_out) == (read(folder).digest, ("a", "b"), BESIDE)
    assert np.array_equal(read(f"{path}:test").images, IMAGES[3:4])
    assert np.array_equal(read(f"{path}[2:5]").images, IMAGES[2:5])


def test_a_zip_from_macos_keeps_its_class_names(tmp_path):
    path = write_zip(tmp_path / "set.zip", {"cafXYZ/1.png": encoded(IMAGES[0]), "tea/1.png": encoded(IMAGES[1])})
    path.write_bytes(path.read_bytes().replace(b"XYZ", "e\N{COMBINING ACUTE ACCENT}".encode()))
    assert read(path).classes == ("café", "tea")


def test_damage_in_a_zip_is_found(tmp_path, refused):
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        archive.writestr("a.bmp", encoded(np.full((16, 16), 77, np.uint8), "BMP"))
        archive.writestr("b.png", encoded(IMAGES[0]))
    path.write_bytes(path.read_bytes().replace(bytes([77] * 99), bytes(99)))
    assert "CRC" in dict(read(path).left_out)["a.bmp"]
    path.write_bytes(path.read_bytes()[:-30])
    assert "not a whole zip" in refused("data", path)


def test_files_past_the_limits_are_refused_from_their_headers(folder, tmp_path, monkeypatch, refused):
    limit = Image.MAX_IMAGE_PIXELS
    (folder / "a/huge.png").write_bytes(png(15_000, 15_000, 8, 0, b""))
    (folder / "a/phone.png").write_bytes(png(16_320, 12_240, 1, 0, bytes(12_240 * 2041)))
    assert [(name, "210,000,000 pixels" in why) for name, why in read(folder).left_out] == [("a/huge.png", True)]
    assert limit == Image.MAX_IMAGE_PIXELS
    monkeypatch.setattr(listing, "MAX_MEMBER_BYTES", 1 << 20)
    assert "200 times its own size" in refused("data", write_zip(tmp_path / "bomb.zip", {"a.png": bytes(2 << 20)}))
    large = write_zip(tmp_path / "large.zip", {"a.png": os.urandom(2 << 20), "b.png": encoded(IMAGES[0])})
    assert "more than the limit" in dict(read(large).left_out)["a.png"]
    monkeypatch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(0, 0, 1000))
    assert "larger disk" in refused("data", folder, "--size", 32)


def test_pictures_are_decoded_once_until_one_changes(folder, decodings):
    assert read(folder).digest == read(folder).digest
    assert len(decodings) == 12
    status = (path := folder / "a/00.png").stat()
    put(path, IMAGES[0, ::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(read(folder).images[0], IMAGES[0, ::-1])
    (pixels,) = storage.home().rglob(cache.PIXELS)
    pixels.write_bytes(b"cut short")
    assert np.array_equal(read(folder).images[1:], IMAGES[1:])


def test_a_passing_fault_is_not_remembered(folder, monkeypatch):
    def flaky(file, name, *rest):
        if name == "b/11.png":
            raise OSError(5, "Input/output error")
        return decode(file, name, *rest)

    decode = packing.decode
    with monkeypatch.context() as patch:
        patch.setattr(packing, "decode", flaky)
        assert read(folder).left_out == (("b/11.png", "Input/output error"),)
    assert len(read(folder)) == 12


def test_deleted_pictures_leave_the_cache_and_a_cache_is_not_needed(folder, tmp_path, monkeypatch):
    read(copy := shutil.copytree(folder, tmp_path / "copy"))
    shutil.rmtree(copy)
    read(folder)
    assert len(list(storage.home().rglob(cache.PIXELS))) == 1
    monkeypatch.setenv("ZOO_HOME", str(folder / "a/00.png"))
    assert np.array_equal(read(folder).images, IMAGES)


def test_a_set_is_never_held_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES_IN_MEMORY", 1 << 20)
    monkeypatch.setattr(packing, "MOST_THREADS", 2)
    source = write_zip(tmp_path / "set.zip", {f"{index}.png": encoded(IMAGES[0]) for index in range(500)})
    tracemalloc.start()
    assert main(["data", str(source), "--size", "256", "--out", str(tmp_path / "set.npz")]) == 0
    for data, size in ((source, 256), (tmp_path / "set.npz", None), (tmp_path / "set.npz", 250)):
        pictures = zoo.data.PictureData(data, 4, size)
        assert next(iter(pictures.train_dataloader()))[0].shape[:2] == (4, 3)
        assert pictures.pictures.digest
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pictures.pictures.images.nbytes / 2


def test_kept_transparency_trains_and_is_drawn(tmp_path):
    pixels = np.concatenate([IMAGES, np.where(IMAGES[..., :1] > 100, 255, 0).astype(np.uint8)], 3)
    for index, image in enumerate(pixels):
        put(tmp_path / f"pictures/{index:02}.png", image)
    assert main(["data", str(tmp_path / "pictures"), "--transparency=keep", f"--out={tmp_path}/set.npz"]) == 0
    for data in (tmp_path / "pictures", tmp_path / "set.npz"):
        kept = read(data, transparency="keep").images
        assert np.array_equal(kept, np.where(pixels[..., 3:], pixels, [255, 255, 255, 0]))
        assert np.array_equal(read(data).images, opaque(pixels))
    model = zoo.train("auto", tmp_path / "pictures", out=tmp_path / "run", transparency="keep", kimg=0.02, **TINY)
    tuned = zoo.finetune(model, tmp_path / "pictures", out=tmp_path / "tuned", kimg=0.01)
    assert zoo.load(tuned).sample(2).shape == (2, 4, 16, 16)


def test_the_data_command_shows_the_set_and_what_was_left_out(folder, tmp_path, capsys, refused):
    (folder / "a/cut.png").write_bytes(encoded(IMAGES[0])[:99])
    (folder / "film.mp4").write_bytes(bytes(99))
    assert main(["data", str(folder), "--json", "--out", str(tmp_path / "set.npz")]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["pictures"], facts["size"], facts["classes"]) == (12, "16x16", {"a": 6, "b": 6})
    assert [each["file"] for each in facts["left_out"]] == ["a/cut.png", "film.mp4"]
    assert (read(tmp_path / "set.npz").digest, read(tmp_path / "set.npz").classes) == (read(folder).digest, ("a", "b"))
    assert main(["data", str(folder), "--size", "20x10", "--out", str(tmp_path / "grid.png")]) == 0
    assert "cut.png: image file is truncated" in capsys.readouterr().out
    assert Image.open(tmp_path / "grid.png").size == (4 * 22 - 2, 3 * 12 - 2)
    assert "the data itself" in refused("data", tmp_path / "set.npz", "--size", 8, "--out", tmp_path / "set.npz")
    (tmp_path / "empty").mkdir()
    assert "no readable pictures" in refused("train", "auto", "--data", tmp_path / "empty", "--out", tmp_path / "run")


@given(kinds=st.lists(st.sampled_from(["gray", "colour", "alpha", "deep", "broken"]), min_size=1), keep=st.booleans())
def test_any_mixture_keeps_its_order_and_the_fewest_channels(tmp_path_factory, kinds, keep):
    files, expected = {"z.png": encoded(np.zeros((8, 8), np.uint8))}, []
    for index, kind in enumerate(kinds):
        pixel = {"colour": [index, 200, 9, 255], "alpha": [index, index, index, 99]}.get(kind, [index] * 3 + [255])
        pixels = np.full((8, 8), 65535 - 257 * index, np.uint16) if kind == "deep" else np.uint8([[pixel] * 8] * 8)
        files[f"{index:03}.png"] = b"broken" if kind == "broken" else encoded(pixels)
        expected += {"broken": [], "deep": [[255 - index] * 3 + [255]]}.get(kind, [pixel])
    pictures = read(
        write_zip(tmp_path_factory.mktemp("mix") / "set.zip", files), transparency="keep" if keep else "white"
    )
    assert pictures.spec.channels == 1 + 2 * ("colour" in kinds) + (keep and "alpha" in kinds)
    right = np.uint8([*expected, [0, 0, 0, 255]])
    assert np.array_equal(pictures.with_channels(3 + keep).images[:, 0, 0], right if keep else opaque(right))
