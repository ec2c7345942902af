"""Installed fonts for the characters that Matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

OWN_FAMILY = "DejaVu Sans"
REGULAR_WEIGHT = 400


def _drawable(path: str, characters: frozenset[str]) -> frozenset[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # removed since Matplotlib listed it, or damaged
        return frozenset()
    return frozenset(character for character in characters if font.get_char_index(ord(character)))


@cache
def _installed() -> list[font_manager.FontEntry]:
    """The system's upright fonts, regular and sans-serif ones first."""
    manager = font_manager.fontManager
    listed = {font.fname for font in manager.ttflist}
    for path in set(font_manager.findSystemFonts()) - listed:  # Matplotlib's list dates from its first use
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    upright = [font for font in manager.ttflist if font.style == "normal"]
    # Matplotlib's other fonts are for mathematics, or draw a box for every character.
    fonts = [font for font in upright if not Path(font.fname).is_relative_to(matplotlib.get_data_path())]
    return sorted(fonts, key=lambda font: (font.weight != REGULAR_WEIGHT, "Sans" not in font.name, font.name))


@cache
def _fallbacks(characters: frozenset[str]) -> list[str]:
    """Few families that between them have what the usual font lacks."""
    missing = characters - _drawable(font_manager.findfont(OWN_FAMILY), characters)
    if not missing:
        return []
    offers = [(font.name, _drawable(font.fname, missing)) for font in _installed()]
    families = []
    for family, drawable in sorted(offers, key=lambda offer: -len(offer[1])):
        if drawable & missing:
            families.append(family)
            missing -= drawable
    return families


def add_fallbacks(figure: Figure) -> None:
    """Give each of the figure's texts the installed fonts that its script needs."""
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        families = _fallbacks(frozenset(text.get_text()) - {"\n"})
        if families:
            text.set_fontfamily([OWN_FAMILY, *families])
