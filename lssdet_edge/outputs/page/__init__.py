"""What the report and the live view share: a viewer, a contact list and a detail panel, in plain JavaScript and CSS.

Each file opens with its interface. `assemble` puts them into a page, which then needs no other file.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import resources

SHARED_STYLES = ("page.css",)
SHARED_SCRIPTS = ("elements.js", "frames.js", "gestures.js", "marks.js", "viewer.js", "list.js", "detail.js")


def assemble(package: str, template: str, styles: Sequence[str] = (), scripts: Sequence[str] = ()) -> str:
    """A page's HTML with all its CSS and JavaScript inside it, the shared files before its own.

    Args:
        package: The package that holds the page's own files.
        template: The HTML file, in which `<!-- styles -->` and `<!-- scripts -->` mark where the rest goes.
        styles: Its own CSS files.
        scripts: Its own JavaScript files. Each can use the top-level names of those before it.
    """
    css = _read(__name__, SHARED_STYLES) + _read(package, styles)
    javascript = _read(__name__, SHARED_SCRIPTS) + _read(package, scripts)
    page = _read(package, [template])
    page = page.replace("<!-- styles -->", f"<style>\n{css}</style>")
    return page.replace("<!-- scripts -->", f'<script>\n"use strict";\n{javascript}</script>')


def _read(package: str, names: Sequence[str]) -> str:
    return "".join((resources.files(package) / name).read_text("utf-8") for name in names)
