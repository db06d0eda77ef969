"""Tables as LaTeX. They need only the booktabs package."""

import re
import unicodedata

from svmopt.report.document import Cell, ResultTable

_ESCAPES = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    # After \\ and \midrule, these would be read as the start of an argument.
    | {letter: "{" + letter + "}" for letter in "[]*("}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"×": r"$\times$", "±": r"$\pm$", "∞": r"$\infty$", "²": r"$^2$", "≤": r"$\le$", "≥": r"$\ge$"}
    | {"–": "--", "−": "$-$", "λ": r"$\lambda$"}
    | {letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"}
)
_EM_PER_LETTER = 0.43
_EM_BETWEEN_COLUMNS = 1.1
_SCIENTIFIC = re.compile(r"(-?[\d.]+)e([+-]\d+)")


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def tabular(table: ResultTable, heading: str = "") -> str:
    """A bare tabular, for the author's own table environment.

    Its caption comes first, as a comment, and its caveats are its last row.
    """
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
    return "\n".join(
        [
            f"% {escape(f'{heading} {table.caption}')}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(escape, table.columns)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_cell, row)) + r" \\" for row in table.rows),
            r"\bottomrule",
            *_caveats(table),
            "\\end{tabular}\n",
        ]
    )


def _caveats(table: ResultTable) -> list[str]:
    if not table.caveats:
        return []
    # A paragraph needs a width, and one wider than the table would stretch its last column.
    letters = sum(
        max(len(column), *(len(row[k].shown) for row in table.rows)) for k, column in enumerate(table.columns)
    )
    width = _EM_PER_LETTER * letters + _EM_BETWEEN_COLUMNS * (len(table.columns) - 1)
    text = escape(" ".join(table.caveats))
    return [rf"\multicolumn{{{len(table.columns)}}}{{p{{{width:.0f}em}}}}{{\footnotesize {text}}} \\"]


def _cell(cell: Cell) -> str:
    text = escape(cell.text)
    if cell.value is not None and (parts := _SCIENTIFIC.fullmatch(cell.text)):
        text = rf"${parts[1]} \cdot 10^{{{int(parts[2])}}}$"
    elif cell.value is not None and text.startswith("-"):
        text = "$-$" + text[1:]
    text = rf"\textbf{{{text}}}" if cell.strong else text
    return f"{text} ({escape(cell.remark)})" if cell.remark else text
