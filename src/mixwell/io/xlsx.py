"""What the XML of an xlsx sheet says, and Calamine does not pass on."""

import datetime
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from xml.etree import ElementTree

from .formats import read_all

Place = tuple[int, int]  # the row and the column, from 0

_MOST_PADDED_CELLS, _MOST_PADDING = 10_000_000, 20
_CELL = rb'<c (?=[^>]*\br="([A-Z]+)(\d+)")([^>]*)(?<!/)>\s*'
_FORMULA = rb"<f\b[^>]*(?:/>|>[^<]*</f>)\s*"


@dataclass(frozen=True)
class SheetXml:
    """One sheet, beside the settings of its workbook."""

    cells: bytes
    settings: bytes

    @property
    def far_cell(self) -> str | None:
        """A cell so far from the others that the rectangle around them is vast, and nearly empty."""
        n_cells = self.cells.count(b"</c>")
        most = max(_MOST_PADDED_CELLS, _MOST_PADDING * n_cells)
        letters = set(re.findall(rb'\br="([A-Z]+)\d', self.cells))
        last_row = re.findall(rb'\br="[A-Z]*(\d+)"', self.cells[self.cells.rfind(b"<row ") :][:200])
        if max(map(_column_number, letters), default=0) * max(map(int, last_row), default=0) <= most:
            return None
        # Cells that only have a format count for nothing.
        n_rows = max((int(row) for _, row in self._filled), default=0)
        if n_rows * max((_column_number(column) for column, _ in self._filled), default=0) <= most:
            return None
        return b"".join(max(self._filled, key=lambda cell: _column_number(cell[0]) * int(cell[1]))).decode()

    @property
    def extent(self) -> int:
        """The number of rows in use or that of columns, whichever is less, besides the far cell's."""
        return max(min(len(set(axis)) for axis in zip(*self._filled, strict=True)) - 1, 1)

    def negative_numbers(self) -> Iterator[tuple[Place, float]]:
        for column, row, _, number in re.findall(_CELL + rb"(?:%b)?<v>(-[^<]+)" % _FORMULA, self.cells):
            yield _place(column, row), float(number)

    def moment(self, days: float) -> datetime.datetime | float:
        """The date that a negative number stands for, if there is one."""
        start = (
            datetime.datetime(1904, 1, 1) if self._is_set(b"date1904") else datetime.datetime(1899, 12, 30)
        )
        return (
            start + datetime.timedelta(seconds=round(days * 86_400))
            if days > -start.toordinal() + 1
            else days
        )

    def unsaved_formulas(self) -> list[Place]:
        """Libraries that write formulas leave their values out, or write 0 for all and ask for a new calculation."""
        if not re.search(rb"<f\b", self.cells):
            return []
        formulas = re.findall(_CELL + _FORMULA + rb"(?:<v>([^<]*))?", self.cells)
        are_stand_ins = self._is_set(b"fullCalcOnLoad") and all(value == b"0" for *_, value in formulas)
        return [
            _place(column, row)
            for column, row, attributes, value in formulas
            if are_stand_ins or not (value or b't="str"' in attributes)  # Its value may be the empty text.
        ]

    @cached_property
    def _filled(self) -> list[tuple[bytes, bytes]]:
        return [(column, row) for column, row, _ in re.findall(_CELL + rb"<(?:v|f|is)\b", self.cells)]

    def _is_set(self, setting: bytes) -> bool:
        return bool(re.search(setting + rb'="(1|true)"', self.settings))


def sheet_xml(content: bytes, name: str) -> SheetXml:
    """Find the sheet of that name in a workbook that Calamine has opened."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        try:
            settings = archive.read("xl/workbook.xml")
            sheets = {
                each.get("name"): each for each in ElementTree.fromstring(settings).iterfind(".//{*}sheet")
            }
            link = next(value for key, value in sheets[name].items() if key.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
            cells = read_all(archive.open(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")))
        except (KeyError, StopIteration, ElementTree.ParseError) as error:
            raise ValueError(f"its sheet {name!r} is damaged. Save the workbook again.") from error
    return SheetXml(re.sub(rb"(</?)x:", rb"\1", cells) if b"<x:c " in cells else cells, settings)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _place(column: bytes, row: bytes) -> Place:
    return int(row) - 1, _column_number(column) - 1
