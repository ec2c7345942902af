"""Which separator a text file uses, judged by how the top of the file splits under each."""

import re

from gpbench.errors import InputError
from gpbench.tables.reading.rows import Request
from gpbench.tables.reading.shape import Body, Look, Row, find_header, look

BLANKS = " "
SEPARATORS = ["\t", ";", "|", ",", BLANKS]  # the rarer a mark is inside cells, the earlier it comes


class _Split:
    """The top of a file under one separator."""

    def __init__(self, sample: list[Row], separator: str, request: Request) -> None:
        self.separator = separator
        self.body = Body(sample, aligned=separator == BLANKS)
        self.header = find_header(sample, self.body, request.wanted if request.layout.header else ())
        self.split_rows = sum(len(row.cells) > 1 and not row.comment for row in sample)
        self.numbers = self.body.looks.count(Look.NUMBER)
        names = self.header.row
        is_data = self.body.resembles(names) or any(map(_is_several_numbers, names.texts))
        self.has_names = request.layout.header and self.body.is_full(names) and not is_data
        self.has_one_name = request.layout.header and len(names.cells) == 1 and self.body.usual > 1

    def runs_numbers_together(self) -> bool:
        """Whether most rows have a cell that is several numbers with blanks between."""
        rows = self.body.rows
        return 2 * sum(any(map(_is_several_numbers, row.texts)) for row in rows) > len(rows)

    def is_padded(self) -> bool:
        """Whether rows have equally many values but not equally many separators, as when tabs align them."""
        rows = self.body.rows
        return len({row.filled for row in rows}) == 1 and len({len(row.cells) for row in rows}) > 1


def _is_several_numbers(text: str) -> bool:
    parts = [look(part) for part in text.split()]
    return look(text) is not Look.NUMBER and 3 * parts.count(Look.NUMBER) > 2 * len(parts) and len(parts) > 1


def choose_separator(samples: dict[str, list[Row]], last_line: str, request: Request) -> str:
    """The separator that finds most wanted names, then splits most rows, then gives most columns of numbers.

    Blanks are everywhere, so they are chosen only where the best mark leaves plain signs of being wrong.
    """
    splits = [_Split(rows, mark, request) for mark, rows in samples.items() if any(row.filled for row in rows)]
    # One name over two cells means one column whose cells hold the mark, unless R quoted a row name before each.
    has_row_names = re.match(r'"[^"]*"[^\r\n]', last_line) is not None
    splits = [split for split in splits if has_row_names or not split.has_one_name]
    if not splits:
        raise InputError("The file can't be split into cells. Check its separators and quotation marks.")
    most_found = max(split.header.found for split in splits)
    tied = {split.separator: split for split in splits if split.header.found == most_found}
    blanks = tied.pop(BLANKS, None)
    if not tied:
        return BLANKS
    most_split = max(split.split_rows for split in tied.values())
    best = max((split for split in tied.values() if 2 * split.split_rows >= most_split), key=lambda each: each.numbers)
    if blanks is None or blanks.body.usual == 1:
        return best.separator
    if best.body.usual == 1:
        return BLANKS if blanks.numbers and not best.numbers else best.separator
    if best.has_names and not blanks.has_names:
        return best.separator
    is_padded_with_tabs = best.separator == "\t" and best.is_padded() and best.body.usual == blanks.body.usual
    is_a_grid = 2 * blanks.numbers > blanks.body.usual and best.runs_numbers_together()
    return BLANKS if is_padded_with_tabs or is_a_grid else best.separator
