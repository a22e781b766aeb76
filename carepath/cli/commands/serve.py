"""Show a run's report in the browser, live, and take reviewers' notes and rubric labels.

It listens on 127.0.0.1 only, and the link that it prints is the key. From another machine, use
--port N and a tunnel: ssh -L N:127.0.0.1:N HOST

example:
  carepath serve runs/a --port 8765
"""

import argparse
from contextlib import suppress

from carepath.cli import DONE


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder, finished or not")
    parser.add_argument("--port", type=_port, default=0, help="default: any free port")


def main(args: argparse.Namespace) -> int:
    import asyncio

    from carepath._util.console import show
    from carepath._util.web.server import PrivateServer
    from carepath.engine.loop import run_async
    from carepath.errors import StopRun
    from carepath.serve.viewer import Viewer
    from carepath.store.folder import run_folder
    from carepath.store.store import Store

    async def serve(viewer: Viewer) -> None:
        server = PrivateServer(viewer.routes())
        try:
            show(f"Open this link: {await server.start(args.port)}", "Ctrl-C stops the server.")
            await asyncio.Event().wait()
        finally:
            await server.stop()

    with Store(run_folder(args.run)) as store:
        viewer = Viewer(store)
        # A signal is how a server ends, and leaves nothing to resume.
        with suppress(KeyboardInterrupt, StopRun):
            run_async(serve(viewer))
    return DONE


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text} is no port. Give a number from 1 to 65535.")
    return int(text)
