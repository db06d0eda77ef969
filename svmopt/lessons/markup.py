"""A lesson's Markdown as HTML, with MathML, exhibits, hidden answers, and code with its real output."""

import re
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from html import escape
from io import StringIO
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.container import container_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

# Browsers put space around a slash, a bar and a full stop, as if they were relations; TeX does not.
_TIGHT_OPERATOR = re.compile(r'<mo(?: stretchy="false")?>(&#x0002F;|&#x0007C;|&#x0002E;)</mo>')
# They take every minus for a subtraction, even after a bracket, a comma or an equals sign.
_SIGN = re.compile(r"((?:&#x00028;|&#x0002C;|&#x0003D;)</mo>)<mo>(&#x02212;|&#x000B1;)")
# They would also break a line between a formula and the punctuation after it.
_FORMULA_AND_PUNCTUATION = re.compile(r'<span class="math inline">(?:(?!</span>).)*</span>[.,;:?)]+')


def to_html(text: str, show: Callable[[str], str]) -> str:
    """Render a lesson. `show` gives the HTML of the exhibit that `::: exhibit NAME` asks for."""
    namespace: dict[str, Any] = {}

    def exhibit(_renderer: object, tokens: list[Token], at: int, *_: object) -> str:
        if tokens[at].nesting < 0:
            return "</figcaption></figure>\n"
        name = tokens[at].info.split()[1]
        return f'<figure id="{name}">{show(name)}<figcaption>'

    def answer(_renderer: object, tokens: list[Token], at: int, *_: object) -> str:
        return "<details><summary>Answer</summary>" if tokens[at].nesting > 0 else "</details>\n"

    def sample(_renderer: object, tokens: list[Token], at: int, *_: object) -> str:
        code = tokens[at].content
        with redirect_stdout(StringIO()) as output:
            exec(code, namespace)
        listing: str = highlight(code, PythonLexer(), HtmlFormatter(cssclass="code"))
        return f'{listing}<pre class="output" aria-label="Output">{escape(output.getvalue())}</pre>\n'

    markdown = (
        MarkdownIt("commonmark", {"html": False})
        .enable("table")
        .use(dollarmath_plugin, renderer=_mathml, allow_labels=False)
        .use(container_plugin, "exhibit", render=exhibit)
        .use(container_plugin, "answer", render=answer)
    )
    markdown.add_render_rule("fence", sample)
    return _FORMULA_AND_PUNCTUATION.sub(r'<span class="unbroken">\g<0></span>', markdown.render(text))


def code_style() -> str:
    """The style sheet for highlighted code."""
    formatter: Any = HtmlFormatter(style="xcode")
    return "\n".join(formatter.get_token_style_defs(".code"))


def _mathml(latex: str, options: Mapping[str, bool]) -> str:
    mathml = convert(latex, display="block" if options["display_mode"] else "inline")
    mathml = _SIGN.sub(r'\1<mo form="prefix">\2', mathml)
    return _TIGHT_OPERATOR.sub(r'<mi mathvariant="normal">\1</mi>', mathml)
