"""The rows of a spreadsheet's sheets."""

from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING

from model_core.errors import PersonaError
from training.readers.delimited import Row
from training.readers.records import as_text
from training.readers.source import Source, open_bytes

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def sheets(source: Source) -> dict[str, Iterator[Row]]:
    from python_calamine import CalamineError, load_workbook

    source.unit = "row"
    with open_bytes(source.path) as file:
        content = BytesIO(file.read())
    try:
        book, merges = load_workbook(content), source.suffix != ".ods"
        loaded = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names]
        return {sheet.name: enumerate(_cells(sheet), 1) for sheet in loaded}
    except CalamineError:
        raise PersonaError(
            f"{source.path} is not a readable workbook. Save it again as .xlsx or CSV."
        ) from None


def _cells(sheet: "CalamineSheet") -> list[list[str]]:
    """A cell that is merged down several rows counts in each of them."""
    rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(row):
                row[left] = rows[top][left]
    return rows


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else as_text(value)
