"""Turn a hospital's hand-over into the events table of a cohort.

    carepath import DIR out=FOLDER

DIR is only read. FOLDER gets events.csv, with a row for each study and each document, and
unplaced.csv, which names every other file with the reason and the fix.

dates=day_first    or month_first, for names such as 03-04-2024
patients=FILE      the spreadsheet with a row for each patient, if it is not found
encoding=NAME      of text files that are not Unicode, such as gb18030
turnaround_days=N  the most days from a test to its report, for results with no date of release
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
    from carepath.handover.importing import Import, import_handover

    show(*import_handover(args.folder, Import.build(parse_words(args.settings))))
    return DONE
