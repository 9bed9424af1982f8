"""`lssdet eval`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from lssdet_edge.cli import options
from lssdet_edge.cli.messages import say
from lssdet_edge.limits import NOISES

NO_FIGURES = ("threshold", "snr", "noise")


def add_arguments(parser: ArgumentParser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"cfar, {options.MODEL}")
    add("data", type=Path, metavar="DATA", help=f"{options.DATA}; of a split set, the test or else the val part")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--noise", nargs="?", const="all", choices=("all", *NOISES), help="sonar: also score with this noise added")
    add(
        "--snr",
        type=options.limited("snr"),
        default=35.0,
        metavar="DB",
        help="sonar: signal-to-noise ratio of the images that --noise makes (default: %(default)g)",
    )
    add("--roc", type=Path, metavar="PLOT", help="sonar: draw the ROC curve as .png, .svg or .pdf")
    add("--classes", nargs="+", default=(), metavar="NAME", help="sonar: the classes of boxes to find (default: all)")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    """Runs the command, and gives its exit status."""
    from lssdet_edge.evaluation.api import evaluate

    named = ("backend", "precision", "conf", "threads", "unit", "noise", "snr", "roc", "classes")
    result = evaluate(args.model, args.data, notify=say, **{name: getattr(args, name) for name in named})
    if args.json:
        print(json.dumps(result))
    elif "Dice" in result:
        _print_masks(result)
    else:
        _print_boxes(result)
    return 0


def _figures(result: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in result.items() if name not in NO_FIGURES}


def _print_boxes(result: dict[str, Any]) -> None:
    for name, value in _figures(result).items():
        print(f"{name:<18}{'-' if value is None else f'{value:.1f}':>6}")
    if "AP" not in result:
        print(f"At score {result['threshold']}, a contact is right if its centre lies in a box that no better one has.")
        return
    print(f"The last five are at score {result['threshold']}. For precision and recall, a box is right at IoU 0.5.")
    print("For the last three, it is right if its centre lies in a label that no better box has taken.")


def _print_masks(result: dict[str, Any]) -> None:
    columns = {"clean": _figures(result), **result.get("noise", {})}
    if "noise" in result:
        print(" " * 15 + "".join(f"{name:>15}" for name in columns))
    for name, value in columns["clean"].items():
        digits = 0 if isinstance(value, int) else 2
        print(f"{name:<15}" + "".join(f"{column[name]:>15.{digits}f}" for column in columns.values()))
    noise = f", with noise at {result['snr']:g} dB" if "noise" in result else ""
    print(f"Percentages of all pixels, at score {result['threshold']}{noise}.")
