"""The `lssdet` command. A subcommand's module is imported only when it runs."""

from __future__ import annotations

import importlib
import logging
import sys
from collections.abc import Sequence

from lssdet_edge.cli.arguments import parser
from lssdet_edge.errors import LssDetError

EXTRAS = {"eval": "eval", "train": "train", "export": "train"}


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    logging.basicConfig(format="lssdet: %(message)s")
    logging.getLogger("lssdet_edge.backends.plans").setLevel(logging.INFO)  # the progress of a build
    try:
        return importlib.import_module(f"lssdet_edge.cli.{args.command}").run(args)
    except ModuleNotFoundError as error:
        extra = "ray" if error.name == "ray" else EXTRAS.get(args.command)
        target = f"lssdet-edge[{extra}]" if extra else "lssdet-edge"  # pip completes the installed copy
        complain(f"{args.command} needs {error.name}: run pip install '{target}'")
    except (LssDetError, OSError) as error:
        complain(error)
    except KeyboardInterrupt:
        return 130
    return 1


def say(message: object) -> None:
    """Progress goes to standard error, which leaves standard output to results."""
    print(message, file=sys.stderr)


def complain(problem: object) -> None:
    say(f"lssdet: error: {' '.join(str(problem).splitlines())}")
