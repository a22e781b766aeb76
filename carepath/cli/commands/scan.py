"""List the volumes in a file or folder of scans, with warnings.

The first column is what an entry's `series` takes to pick a volume from that same path.

example:
  carepath scan export/patient-1 --sheet
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from carepath.cli import DONE

if TYPE_CHECKING:
    from imaging import Volume

MOST_ROWS_ON_A_SHEET = 100
_HEADER = ["series", "kind", "plane", "size", "spacing, mm", "description"]


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a scan, a folder or a zip file")
    parser.add_argument("--json", action="store_true", help="print a JSON list, not a table")
    parser.add_argument(
        "--sheet",
        nargs="?",
        type=Path,
        const=Path("contact-sheet.png"),
        metavar="FILE",
        help="draw a contact sheet, as PNG (default name: contact-sheet.png)",
    )
    parser.add_argument(
        "--encoding", help="of DICOM text, where the files state none or a wrong one"
    )


def main(args: argparse.Namespace) -> int:
    import json

    from carepath.errors import InputError
    from imaging import find_volumes

    try:
        b"text".decode(args.encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        raise InputError(f"--encoding {args.encoding} is unknown. Try gbk or big5.") from None
    volumes = find_volumes(args.path, encoding=args.encoding)
    records = [_record(volume) for volume in volumes]
    if args.json:
        print(json.dumps(records, indent=2))
    else:
        _print_table(records, args.path.expanduser())
    if args.sheet:
        _save_sheet(volumes, args.sheet.expanduser())
    return DONE


def _record(volume: "Volume") -> dict[str, Any]:
    import os

    measured = volume.format != "picture"
    return {
        "series": volume.name,
        "path": os.path.commonpath(volume.files),
        "files": len(volume.files),
        "format": volume.format,
        "patient": volume.patient or None,
        "date": volume.date or None,
        "modality": volume.modality or None,
        "description": volume.description or None,
        "plane": volume.plane,
        "shape": volume.shape,
        "spacing_mm": [round(size, 4) for size in volume.spacing] if measured else None,
        "burned_in": volume.burned_in,
        "warnings": volume.warnings,
    }


def _study(record: dict[str, Any], root: Path) -> str:
    """Whose scan it is, of when, and in which folder under `root`."""
    folder = Path(record["path"]).parent if record["files"] == 1 else Path(record["path"])
    patient = record["patient"] and f"patient {record['patient']}"
    place = f"in {folder.relative_to(root)}" if root in folder.parents else None
    return ", ".join(filter(None, [patient, record["date"], place]))


def _cells(record: dict[str, Any]) -> list[str]:
    return [
        record["series"],
        record["modality"] or record["format"],
        record["plane"] or "unknown",
        "x".join(map(str, record["shape"])),
        "x".join(f"{size:.3g}" for size in record["spacing_mm"] or ()),
        record["description"] or "",
    ]


def _print_table(records: list[dict[str, Any]], root: Path) -> None:
    """Studies are headings and not columns, so that a row fits a terminal of 80 characters."""
    from itertools import groupby

    from rich.cells import cell_len, set_cell_size

    from carepath._util.console import show
    from carepath._util.wording import count, some

    widths = [
        max(map(cell_len, column)) for column in zip(_HEADER, *map(_cells, records), strict=True)
    ]

    def line(cells: list[str]) -> str:
        return "  " + "  ".join(map(set_cell_size, cells, widths)).rstrip()

    lines = [count(len(records), "volume"), line(_HEADER)]
    for study, group in groupby(records, lambda record: _study(record, root)):
        lines += [study, *(line(_cells(record)) for record in group)]
    show("\n".join(lines))
    concerned: dict[str, list[str]] = {}
    for record in records:
        for warning in record["warnings"]:
            concerned.setdefault(warning, []).append(record["series"])
    show(*(f"warning: series {some(names, 5)}: {text}" for text, names in concerned.items()))


def _save_sheet(volumes: "list[Volume]", path: Path) -> None:
    """The sheet shows patients, so only its owner may read it."""
    import io
    import logging

    from carepath._util.written import Kind, OutFolder
    from imaging.contact import contact_sheet

    sheet = contact_sheet(volumes[:MOST_ROWS_ON_A_SHEET])
    sheet.save(data := io.BytesIO(), "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG")
    folder = OutFolder(path.parent, Kind("contact sheet", "--sheet"), private=True)
    folder.write({path.name: data.getvalue()})
    cut = len(volumes) > MOST_ROWS_ON_A_SHEET
    part = f" of the first {MOST_ROWS_ON_A_SHEET} volumes" if cut else ""
    logging.getLogger("carepath").info("Contact sheet%s: %s", part, path)
