"""The command line.

Each module of `commands` is one command: its docstring is its help, and it has `arguments(parser)`
and `main(args)`, which returns the exit code. They import what they need inside `main`.
"""

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from keyword import iskeyword

from carepath._util.console import printable
from carepath._util.version import __version__
from carepath.errors import CarePathError, InputError, StopRun, disk_is_full

DONE, GATE_NOT_MET, BAD_INPUT, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130

COMMANDS = (
    *("run", "check", "doctor", "show", "score", "compare", "table", "report", "gate"),
    *("import", "scan", "audit", "synth", "serve", "export", "fetch", "explain"),
)

_EPILOG = """to start: carepath run model=oracle, then carepath run --help

exit codes: 0 done, 1 a check is not met, 2 bad input, 3 incomplete and resumable,
70 a bug, 130 interrupted

CarePath measures models. It is never clinical advice."""


class _Terminated(BaseException):
    """SIGTERM outside the engine, which handles its own."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno == logging.WARNING else ""
        _say(prefix + record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    if not (sys.argv[1:] if argv is None else argv):
        parser.print_help(sys.stderr)
        return BAD_INPUT
    args, extra = parser.parse_known_args(argv)
    # argparse stops collecting KEY=VALUE words at the first flag among them.
    if hasattr(args, "settings") and not any(word.startswith("-") for word in extra):
        args.settings += extra
    elif extra:
        hint = ". Write settings as KEY=VALUE, like out=PATH" if hasattr(args, "settings") else ""
        unknown = " ".join(word.partition("=")[0] for word in extra)
        parser.error(f"unrecognized arguments: {unknown}{hint}")
    log, notices = logging.getLogger("carepath"), _Notices()
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        return _dispatch(args)
    finally:
        signal.signal(signal.SIGTERM, before)
        log.removeHandler(notices)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")


def add_sweep(parser: argparse.ArgumentParser) -> None:
    sweep = "sweep: KEY=a,b makes one run for each value, and jobs=N plays N of them at once"
    parser.add_argument("-m", "--multirun", action="store_true", help=sweep)


def is_sweep(args: argparse.Namespace) -> bool:
    if not args.multirun and any(word.lstrip("+").startswith("jobs=") for word in args.settings):
        raise InputError("jobs= is for a sweep. Add -m, or set concurrency= for a single run.")
    return bool(args.multirun)


def _dispatch(args: argparse.Namespace) -> int:
    from imaging import ImagingError

    try:
        return int(args.main(args))
    except KeyboardInterrupt:
        _say("Interrupted. Finished calls are stored; the same command resumes.")
        return INTERRUPTED
    except _Terminated:
        _say("Stopped by SIGTERM. Finished calls are stored; the same command resumes.")
        return INCOMPLETE
    except (CarePathError, ImagingError) as error:
        _say(f"error: {error}")
        return INCOMPLETE if isinstance(error, StopRun) or disk_is_full(error) else BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        if disk_is_full(error):
            _say(f"error: {place}the disk is full. Free some space, then run the same command.")
            return INCOMPLETE
        _say(f"error: {place}{error.strerror or error}. Check the path and its permissions.")
        return BAD_INPUT


def _parser() -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="carepath",
        description="Benchmark multimodal models on whole cancer care paths.",
        epilog=_EPILOG,
        formatter_class=formatter,
    )
    parser.add_argument("--version", action="version", version=f"carepath {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"carepath.cli.commands.{name}{'_' * iskeyword(name)}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=text.partition("\n")[0].replace("%", "%%"),
            description=text,
            formatter_class=formatter,
        )
        module.arguments(command)
        command.set_defaults(main=module.main)
    return parser


def _terminate(*_: object) -> None:
    raise _Terminated


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
