"""Drawn moths for the demo and the tests: six made-up species that differ by small wing marks."""

import math
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter

SPECIES = ("twin spot", "speckled", "barred", "dark edged", "eyespot", "veined")
_SIDE = 448
_CANVAS = 900
_INK = (48, 34, 28)
_CREAM = (244, 232, 196)
# The right wings, from the thorax, in hundredths of the canvas.
_FOREWING = [(1, -7), (14, -17), (30, -23), (43, -22), (42, -12), (35, 2), (18, 4), (1, 1)]
_HINDWING = [(1, 0), (18, 2), (31, 5), (30, 16), (21, 24), (10, 22), (1, 10)]

Colour = tuple[int, int, int]


def draw_collection(folder: Path, per_species: int, species: tuple[str, ...] = SPECIES) -> None:
    """One folder for each species. The same arguments give the same pictures."""
    for name in species:
        place = folder / f"drawn {name} moth"
        place.mkdir(parents=True, exist_ok=True)
        for number in range(per_species):
            moth = draw_moth(name, random.Random(f"{name} {number}"))
            moth.save(place / f"{name.replace(' ', '-')}-{number:03}.jpg", quality=90)


def draw_moth(species: str, rng: random.Random) -> Image.Image:
    half = Image.new("RGBA", (_CANVAS, _CANVAS))
    _draw_right_half(half, species, rng)
    moth = Image.alpha_composite(half, half.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    height = round(_SIDE * rng.uniform(0.6, 1))
    moth = moth.resize((round(height * rng.uniform(0.8, 1)), height), Image.Resampling.BOX)
    moth = moth.rotate(rng.uniform(-60, 60), Image.Resampling.BICUBIC, expand=True)

    scene = draw_bark(rng)
    left, top = ((_SIDE - side) // 2 + rng.randint(-30, 30) for side in moth.size)
    shadow = moth.getchannel("A").filter(ImageFilter.BoxBlur(4)).point(lambda alpha: alpha // 2)
    scene.paste((0, 0, 0), (left + 5, top + 7), shadow)
    scene.paste(moth, (left, top), moth)
    return scene


def _draw_right_half(layer: Image.Image, species: str, rng: random.Random) -> None:
    pen = ImageDraw.Draw(layer)
    sweep = math.radians(rng.uniform(-10, 14))
    unit = _CANVAS / 100

    def at(x: float, y: float) -> tuple[float, float]:
        turned = complex(x, y) * complex(math.cos(sweep), math.sin(sweep))
        return _CANVAS / 2 + turned.real * unit, _CANVAS / 2 + turned.imag * unit

    def line(points: list[tuple[float, float]], width: float, colour: Colour = _INK) -> None:
        pen.line([at(*point) for point in points], colour, round(width * unit), joint="curve")

    def spot(x: float, y: float, radius: float, colour: Colour = _INK) -> None:
        pen.circle(at(x, y), radius * unit, colour)

    wing = _vary((186, 152, 108), 22, rng)
    for shape, colour in ((_HINDWING, _vary(wing, 18, rng)), (_FOREWING, wing)):
        pen.polygon([at(*point) for point in _rounded(shape)], colour, (96, 74, 52), 3)
    x, y, size = rng.gauss(26, 1.5), rng.gauss(-10, 1), rng.uniform(0.5, 1)
    match species:
        case "eyespot":
            for radius, colour in ((4.6, _INK), (3.2, _CREAM), (1.6, _INK)):
                spot(x, y, radius * size, colour)
        case "twin spot":
            spot(x + 5, y - 3, 2.4 * size)
            spot(x - 6, y + 2, 2.4 * size)
        case "barred":
            line([(x - 3, -20), (x, y), (x - 2, 2)], 2.6 * size)
        case "veined":
            for end in ((38, -19), (37, -10), (32, -1)):
                line([(5, -4), end], 0.7 * size)
        case "dark edged":
            line([(39.5, -20), (39, -12), (33, 0)], 3 * size)
        case "speckled":
            for _ in range(10):
                spot(rng.uniform(16, 34), rng.uniform(-15, 0), 0.9 * size)
    # The hindwing's marks vary within every species, and tell nothing.
    for _ in range(rng.randint(0, 3)):
        spot(
            rng.uniform(10, 24), rng.uniform(7, 16), rng.uniform(0.6, 2), rng.choice([_CREAM, _INK])
        )
    if rng.random() < 0.4:
        line([(26, 8), (23, 16), (13, 18)], rng.uniform(0.5, 1.5), rng.choice([_CREAM, _INK]))

    centre, body = _CANVAS / 2, _vary((104, 80, 56), 12, rng)
    pen.line([(centre, centre - 12 * unit), at(5, -21), at(10, -25)], _INK, 4, joint="curve")
    for radius, top, bottom in ((2.8, -2, 19), (4, -10, 3), (2.6, -14, -8)):
        box = (
            centre - radius * unit,
            centre + top * unit,
            centre + radius * unit,
            centre + bottom * unit,
        )
        pen.ellipse(box, body)


def _rounded(corners: list[tuple[int, int]]) -> list[tuple[float, float]]:
    """Chaikin's corner cutting."""
    points = [complex(*corner) for corner in corners]
    for _ in range(3):
        pairs = zip(points, points[1:] + points[:1], strict=True)
        points = [a + (b - a) * share for a, b in pairs for share in (0.25, 0.75)]
    return [(point.real, point.imag) for point in points]


def draw_bark(rng: random.Random) -> Image.Image:
    base = rng.choice([(84, 110, 66), (112, 108, 98), (70, 86, 84), (128, 136, 104)])
    grain = Image.new("RGB", (rng.randint(8, 28), 8))
    for x in range(grain.width):
        for y in range(grain.height):
            grain.putpixel((x, y), _vary(base, 14, rng))
    return grain.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)


def _vary(colour: Colour, spread: int, rng: random.Random) -> Colour:
    light = rng.randint(-spread, spread)
    red, green, blue = (part + light + rng.randint(-spread // 3, spread // 3) for part in colour)
    return red, green, blue
