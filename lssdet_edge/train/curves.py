"""A run's history as a picture."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure

from lssdet_edge.files import replacing


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = {"Training loss": ("score loss", "box loss"), "Validation (%)": ("AP", "AP50", "AP75")}
    for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name in names:
            rows = [row for row in history if name in row]
            axes.plot([row["step"] for row in rows], [row[name] for row in rows], marker=".", label=name)
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
