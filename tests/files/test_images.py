import io
import struct
import unicodedata
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from annotation.models import Project
from annotation.services import files
from tests.files.conftest import Refused, encoded, labels, paths, picture, zipped
from training import decoding
from training.features import views
from training.images import enlarged, open_image, plain_copy, upright_size

KINDS = ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"]
RED, WHITE = (255, 0, 0), (255, 255, 255)
# How a camera stores an upright scene under each value, by the EXIF standard's table of where
# the first row and the first column lie.
STORED = {
    1: lambda scene: scene,
    2: np.fliplr,
    3: lambda scene: scene[::-1, ::-1],
    4: np.flipud,
    5: lambda scene: scene.swapaxes(0, 1),
    6: np.rot90,
    7: lambda scene: scene[::-1, ::-1].swapaxes(0, 1),
    8: lambda scene: np.rot90(scene, -1),
}


def stored_image(path):
    return Project.objects.get().paths.get(path=path).image


def shown(path):
    return Image.open(io.BytesIO(files.rendition(stored_image(path).subject_sha256)))


def red_box(image):
    return Image.fromarray(np.asarray(image)[..., 0] > 128).getbbox()


def turned(kind, orientation):
    scene, exif = np.zeros((64, 96, 3), np.uint8), Image.Exif()
    scene[:32, :32] = RED
    exif[0x0112] = orientation
    return encoded(Image.fromarray(STORED[orientation](scene)), kind, exif=exif.tobytes())


def deep_png(values):
    """Pillow writes no 16-bit colour."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    head = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def deep_tiff(values, order, *, deflate):
    body = values.astype(f"{order}u2").tobytes()
    body = zlib.compress(body) if deflate else body
    tags = {256: values.shape[1], 257: values.shape[0], 258: 16, 259: 8 if deflate else 1, 262: 2}
    tags |= {273: 8 + 2 + 9 * 12 + 4, 277: 3, 278: values.shape[0], 279: len(body)}
    start = struct.pack(f"{order}2sHIH", b"II" if order == "<" else b"MM", 42, 8, len(tags))
    entries = (struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return start + b"".join(entries) + bytes(4) + body


def planar_tiff(values, order, *, deflate=False):
    """One colour after another, as microscopes store their channels."""
    (height, width, _), lists_at = values.shape, 8 + 2 + 10 * 12 + 4
    planes = [each.astype(f"{order}u2").tobytes() for each in values.transpose(2, 0, 1)]
    planes = [zlib.compress(each) if deflate else each for each in planes]
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 262: 2}
    tags |= {277: 3, 278: height, 284: 2}
    entries = {tag: struct.pack(f"{order}HHIHH", tag, 3, 1, x, 0) for tag, x in tags.items()}
    for tag, at in ((273, lists_at), (279, lists_at + 12)):
        entries[tag] = struct.pack(f"{order}HHII", tag, 4, 3, at)
    start = struct.pack(f"{order}2sHIH", b"II" if order == "<" else b"MM", 42, 8, len(entries))
    sizes = list(map(len, planes))
    lists = struct.pack(f"{order}6I", *np.cumsum([lists_at + 24, *sizes[:2]]), *sizes)
    return b"".join([start, *(entries[tag] for tag in sorted(entries)), bytes(4), lists, *planes])


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_the_page_and_the_boxes_agree_on_which_way_is_up(door, kind):
    contents = {f"{orientation}.img": turned(kind, orientation) for orientation in STORED}
    door.images(contents)

    for path, content in contents.items():
        exported = Image.open(io.BytesIO(plain_copy(content, keep_position=False)[0]))
        for image in (views.decode(content), shown(path), exported):
            assert (image.size, red_box(image)) == ((96, 64), (0, 0, 32, 32)), path
        assert upright_size(content) == (96, 64)
        assert np.asarray(enlarged(content, [2, 2, 24, 24], 32))[..., 0].min() > 200

    boxes = "path,x,y,width,height\n" + "".join(f"{path},4,4,20,20\n" for path in contents)
    door.table("boxes.csv", boxes.encode(), "facts")
    for path in contents:
        assert shown(path).size == (24, 24)
        assert np.asarray(shown(path))[..., 0].min() > 200


def test_a_tiff_that_is_turned_by_its_xmp_alone():
    turn = b'<rdf:Description tiff:Orientation="6"/>'
    content = encoded(Image.open(io.BytesIO(turned("PNG", 6))), "TIFF", tiffinfo={700: turn})

    image = open_image(content, 100)

    assert (upright_size(content), image.size, red_box(image)) == ((96, 64),) * 2 + (
        (0, 0, 32, 32),
    )


def test_every_colour_mode_is_shown_in_its_own_colour(door):
    def plain(mode, colour):
        return Image.new(mode, (16, 16), colour)

    palette = plain("RGB", RED).quantize()
    cases = {
        "cmyk.jpg": (encoded(plain("CMYK", (0, 255, 255, 0)), "JPEG"), RED),
        "cmyk.tif": (encoded(plain("CMYK", (0, 255, 255, 0)), "TIFF"), RED),
        "grey.jpg": (encoded(plain("L", 90), "JPEG"), (90, 90, 90)),
        "bits.tif": (encoded(plain("1", 1), "TIFF"), WHITE),
        "palette.png": (encoded(palette), RED),
        "palette.gif": (encoded(palette, "GIF"), RED),
        "clear palette.png": (encoded(palette, transparency=0), WHITE),
        "clear.png": (encoded(plain("RGBA", (0, 0, 0, 0))), WHITE),
        "clear grey.png": (encoded(plain("LA", (0, 0))), WHITE),
        "half clear.webp": (encoded(plain("RGBA", (255, 0, 0, 128)), "WEBP"), (255, 127, 127)),
        "red.avif": (encoded(plain("RGB", RED), "AVIF"), RED),
        "a png.JPG": (encoded(plain("RGB", RED)), RED),
        "no extension": (encoded(plain("RGB", RED), "JPEG"), RED),
        "odd exif.png": (encoded(plain("RGB", RED), exif=b"Exif\0\0nonsense"), RED),
    }

    assert door.images({path: content for path, (content, _) in cases.items()}) == {}

    for path, (_, colour) in cases.items():
        assert shown(path).getpixel((8, 8)) == pytest.approx(colour, abs=4), path


@pytest.mark.parametrize("peak", [255, 4095, 65535])
def test_sixteen_bits_are_scaled_however_many_the_sensor_fills(door, peak):
    ramp = np.tile(np.linspace(0, peak, 52).round(), (4, 1))
    grey, colour = Image.fromarray(ramp.astype("<u2")), np.dstack([ramp] * 3)
    contents = {
        "grey.png": encoded(grey),
        "grey.tif": encoded(grey, "TIFF", compression="tiff_lzw"),
        "big-endian.tif": encoded(Image.fromarray(ramp.astype(">u2")), "TIFF"),
        "float.tif": encoded(Image.fromarray(ramp.astype(np.float32)), "TIFF"),
        "colour.png": deep_png(colour),
    } | {
        f"colour {order} {deflate}.tif": deep_tiff(colour, order, deflate=deflate)
        for order in "<>"
        for deflate in (False, True)
    }

    assert door.images(contents) == {}

    for path, content in contents.items():
        exported = Image.open(io.BytesIO(plain_copy(content, keep_position=False)[0]))
        for image in (views.decode(content), exported):
            assert np.asarray(image)[0, :, 1] == pytest.approx(np.arange(52) * 5, abs=1), path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("peak", [255, 4095, 65535])
def test_sixteen_bit_colour_in_separate_planes(order, peak):
    scene = np.array([[(255, 0, 51), (0, 102, 204)], [(153, 255, 0), (51, 51, 51)]])
    content = planar_tiff((scene / 255 * peak).round(), order)

    exported = Image.open(io.BytesIO(plain_copy(content, keep_position=False)[0]))
    for image in (open_image(content, 100), exported):
        assert np.asarray(image).tolist() == scene.tolist()


def test_a_tiff_that_would_be_misread_is_skipped_with_its_reason(door):
    scene = np.tile([(1, 0, 0.2)], (8, 8, 1))
    # A stand-in for a RAW file: NEF and DNG begin with a page that is marked as reduced.
    preview = encoded(Image.new("RGB", (160, 120)), "TIFF", tiffinfo={254: 1})

    skipped = door.images(
        {
            "bright.tif": planar_tiff(scene * 65535, "<", deflate=True),
            "dim.tif": planar_tiff(scene * 4095, "<", deflate=True),
            "DSC_1.NEF": preview,
        }
    )

    assert paths() == ["bright.tif"]
    assert shown("bright.tif").getpixel((4, 4)) == pytest.approx((255, 0, 51), abs=4)
    assert "save it uncompressed" in skipped["dim.tif"]
    assert "RAW" in skipped["DSC_1.NEF"]


def test_a_stray_file_beside_a_wrapping_folder_makes_no_class_of_it(door):
    inside = {"all/fox/a.png": picture(1), "all/owl/b.png": picture(2), "all/c.png": picture(3)}

    door.images({"a.zip": zipped({"README.pdf": b"%PDF", **inside})}, as_seeds=True)

    assert labels() == {"all/fox/a.png": "fox", "all/owl/b.png": "owl"}


def test_one_infinite_pixel_does_not_blacken_the_rest():
    ratios = Image.fromarray(np.array([[1, 5, np.inf, np.nan]], np.float32))

    assert np.asarray(open_image(encoded(ratios, "TIFF"), 100))[0, :2, 0].tolist() == [51, 255]


@pytest.mark.parametrize("kind", [*KINDS, "GIF", "BMP"])
def test_a_truncated_file_is_skipped_with_its_reason(door, kind):
    whole = picture(0, kind)

    skipped = door.images({"whole": whole, "cut": whole[: len(whole) * 3 // 4], "stub": whole[:30]})

    assert paths() == ["whole"]
    assert [reason.split(" (")[0] for reason in skipped.values()] == ["damaged image"] * 2


def test_heic_without_its_extra_says_what_to_install(door, monkeypatch):
    monkeypatch.setattr(decoding, "_formats", lambda: decoding._FORMATS)

    skipped = door.images({"a.png": picture(0), "IMG.HEIC": b"\0\0\0\x18ftypheic" + bytes(100)})

    assert "'heic' extra" in skipped["IMG.HEIC"]


def test_names_in_any_script_are_kept_and_match_however_they_are_composed(door):
    names = ["Mésange bleue/été 1.JPG", "ゴジュウカラ/写真.png", "синица/été 1.JPG", "طائر/a b.png"]
    on_disk = [unicodedata.normalize("NFD", name) for name in names]
    door.images({name: picture(number) for number, name in enumerate(on_disk)})

    door.table("t.csv", "".join(["path,label\n", *(f"{x},{x[:4]}\n" for x in names)]).encode())
    door.images({name: picture(number) for number, name in enumerate(names)})

    assert paths() == sorted(on_disk)
    assert labels() == {path: name[:4] for path, name in zip(on_disk, names, strict=True)}


def test_a_zip_from_a_mac(door):
    clutter = ["__MACOSX/all/wren/._a.jpg", "all/.DS_Store", "all/wren/Thumbs.db", "all/notes.txt"]
    archive = zipped(
        {"all/": b"", "all/wren/a.jpg": picture(0), "all/mXXsange/a.jpg": picture(1)}
        | dict.fromkeys(clutter, b"x")
    )

    # Its names are UTF-8, and lack the flag that says so.
    assert door.images({"a.zip": archive.replace(b"mXXs", "més".encode())}, as_seeds=True) == {}
    door.table("t.csv", b"path,label\nwren/a.jpg,Wren 2\n")

    assert labels() == {"all/wren/a.jpg": "Wren 2", "all/mésange/a.jpg": "mésange"}
    with pytest.raises(Refused, match=r"m..sange/a\.jpg', which is not UTF-8"):
        door.images({"b.zip": archive.replace(b"mXXs", b"m\x82\x82s")})


def test_no_path_in_a_zip_or_a_table_leads_outside(door, tmp_path):
    (tmp_path / "secret.png").write_bytes(picture(9))
    outside = ["../a.png", "a/../../b.png", "..\\c.png", "/d.png", "C:\\e.png", "f" * 3000]
    link = zipfile.ZipInfo("link.png")
    link.external_attr = 0o120777 << 16
    members = dict.fromkeys(["in.png", *outside], picture(0)) | {link: str(tmp_path / "secret.png")}

    assert len(door.images({"a.zip": zipped(members)})) == len(outside) + 1
    for path in (tmp_path / "secret.png", "../secret.png"):
        with pytest.raises(Refused, match="row 2: there is no image"):
            door.table("t.csv", f"path,label\n{path},wren\n".encode())

    assert paths() == ["in.png"]
    assert [each.name for each in tmp_path.rglob("*.png")] == ["secret.png"]


def test_a_damaged_entry_of_a_zip_is_skipped_alone(door):
    archive = bytearray(zipped({"bad.png": picture(0), "good.png": picture(1)}))
    archive[200] ^= 255

    assert list(door.images({"a.zip": bytes(archive)})) == ["bad.png"]
    assert paths() == ["good.png"]


def test_identical_files_are_one_image_and_cannot_have_two_labels(door):
    with pytest.raises(Refused, match="is labelled 'wren', but the same image is 'tit'"):
        door.images({"tit/b.jpg": picture(0), "wren/a.jpg": picture(0)}, as_seeds=True)
    assert not Project.objects.exclude(images=None).exists()

    door.images({"a.jpg": picture(0), "copy/b.jpg": picture(0), "copy/a.jpg": picture(1)})
    door.table("t.csv", b"path,label\na.jpg,wren\n")

    assert Project.objects.get().images.count() == 2
    assert labels() == {"a.jpg": "wren", "copy/b.jpg": "wren"}
