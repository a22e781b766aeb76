"""Print what the model would be sent for episode=ID task=ID, and save its pictures or volumes.

Takes the same keys as `run`. The default is the first patient's last task, in the first arm;
choose another with 'arms=[NAME]'. Pictures go to out=DIR (default: shown/).

example:
  carepath show task=t-stage 'arms=[bm25]'
"""

import argparse

from carepath.cli import DONE, add_settings

arguments = add_settings


def main(args: argparse.Namespace) -> int:
    import re
    from pathlib import Path

    from carepath._util.console import printable
    from carepath._util.written import Kind, OutFolder
    from carepath.engine.plan import prepare
    from carepath.engine.preview import preview
    from carepath.engine.saved import configure
    from carepath.request import MediaFile, Video
    from imaging import Picture, Voxels

    config = configure(args.settings)
    plan = prepare(config)
    request = preview(plan, config.episode, config.task)
    name = re.sub(r"[^\w-]+", "-", f"{request.episode}-{request.task}-{request.arm}")[:150]
    folder = config.out or Path("shown", name)
    lines = [f"episode {request.episode}, task {request.task}, arm {request.arm}"]
    files: dict[str, bytes] = {}

    def save(file: MediaFile) -> Path:
        files[saved := f"{len(files) + 1:03}{file.path.suffix}"] = file.read()
        return folder / saved

    for message in request.messages:
        lines.append(f"\n--- {message.role} ---")
        for part in message.parts:
            if isinstance(part, str):
                lines.append(part)
            elif isinstance(part, Video):
                saved, frame = list(map(save, part.frames)), part.frames[0]
                what = f"video of {len(saved)} frames {frame.width}x{frame.height}"
                lines.append(f"<{what}, saved as {saved[0]} to {saved[-1].name}>")
            else:
                what = part.kind
                if isinstance(part, Picture):
                    what = f"picture {part.width}x{part.height}"
                elif isinstance(part, Voxels):
                    what = f"volume {'x'.join(map(str, part.geometry.shape[::-1]))}"
                lines.append(f"<{what}, saved as {save(part)}>")
    for tool in request.tools:
        lines.append(f"\n--- tool {tool.name} ---\n{tool.description}")
    kind = Kind("picture of a request", "out= folder")
    OutFolder(folder, kind, private=plan.private).write(files, only=True)
    print(printable("\n".join(lines)))
    return DONE
