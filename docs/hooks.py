"""MkDocs hooks: what a copy button copies, and the column names that a phone shows in each cell."""

import doctest
import html
import itertools
import re

_CODE = re.compile(r'<div class="highlight">(<pre>.*?</pre>)', re.DOTALL)
_TABLE = re.compile(r"<table>.*?</table>", re.DOTALL)
_HEADING = re.compile(r"<th\b[^>]*>(.*?)</th>", re.DOTALL)


def on_page_content(content, **_):
    return _TABLE.sub(_label_cells, _CODE.sub(_copy_source_only, content))


def _copy_source_only(match):
    """Material's button copies a block's `data-copy` attribute if it has one.

    Hiding prompts and output by their CSS classes would leave the text of a traceback behind.
    """
    text = _text(match[1])
    if not text.startswith(">>> "):
        return match[0]
    # An indented block needs a blank line after it, to be pasted into the interpreter.
    sources = [example.source for example in doctest.DocTestParser().get_examples(text)]
    source = "".join(each + "\n" * (each.count("\n") > 1) for each in sources)
    return f'<div class="highlight" data-copy="{html.escape(source)}">{match[1]}'


def _label_cells(match):
    """Give each cell its column's name, which `style.css` shows when the columns are stacked."""
    names = itertools.cycle(html.escape(_text(name)) for name in _HEADING.findall(match[0]))
    return re.sub(r"<td\b", lambda _: f'<td data-label="{next(names, "")}"', match[0])


def _text(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup))
