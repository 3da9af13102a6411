"""The rows of a spreadsheet's sheets."""

from collections.abc import Iterator

from model_core.errors import PersonaError
from training.readers.delimited import Row
from training.readers.source import Source

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def sheets(source: Source) -> dict[str, Iterator[Row]]:
    import fastexcel

    source.unit = "row"
    try:
        book = fastexcel.read_excel(source.path)
        loaded = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        frames = {sheet.name: sheet.to_polars().fill_null("") for sheet in loaded}
    except fastexcel.FastExcelError:
        raise PersonaError(
            f"{source.path} is not a readable workbook. Save it again as .xlsx or CSV."
        ) from None
    return {name: enumerate(map(list, frame.iter_rows()), 1) for name, frame in frames.items()}
