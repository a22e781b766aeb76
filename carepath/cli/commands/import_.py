"""Turn a hospital's hand-over into the events table of a cohort.

    carepath import DIR out=FOLDER

DIR is only read. FOLDER gets events.csv, with a row for each study and each document, and
unplaced.csv, which names every other file with the reason.
"""

import argparse
from pathlib import Path

from carepath.cli import DONE, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the hand-over")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    from carepath._util.console import show
    from carepath.config.compose import parse_words
    from carepath.handover.importing import read_handover
    from carepath.handover.tables import write_tables

    found = read_handover(args.folder)
    write_tables(found, args.folder, Path(parse_words(args.settings)["out"]))
    show(*found.notes)
    return DONE
