"""Writes a report's content into its page."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from lssdet_edge import __version__
from lssdet_edge.files import write_bytes
from lssdet_edge.outputs.page import assemble
from lssdet_edge.outputs.report.content import Run, Sheet

SCRIPTS = ("contacts.js", "drawing.js", "review.js", "summary.js", "printing.js", "report.js")


def write_report(path: Path, run: Run, sheets: Sequence[Sheet]) -> None:
    """The file is replaced whole or not at all."""
    records = [entry.record for sheet in sheets for entry in sheet.entries]
    report = {
        "name": path.stem,
        "made": f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC",
        "version": __version__,
        # A browser keeps the review under this, so it is never laid over other contacts.
        "key": hashlib.sha256(json.dumps(records).encode()).hexdigest()[:16],
        "run": run,
        "sheets": sheets,
    }
    # With no "<" in it, nothing that a user has named can end the script.
    data = json.dumps(report, default=vars, separators=(",", ":")).replace("<", "\\u003c")
    page = assemble(__package__, "report.html", ["report.css"], SCRIPTS)
    write_bytes(path, page.replace("<!-- content -->", f"<script>const REPORT = {data};</script>").encode())
