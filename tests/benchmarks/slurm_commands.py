"""Stand-in Slurm commands that print prepared text, so that their own time is in no figure.

A request that is new is rendered on the spot and noted. `prepare` then renders it for every step.
This file is also the commands themselves, so it imports little at the top.
"""

import os
import sys
import zlib

PROGRAMS = ("squeue", "sinfo", "scontrol", "sacct", "sprio", "sshare", "sdiag", "sacctmgr")
HEX = set("0123456789abcdef")


class Commands:
    def __init__(self, folder, jobs, started):
        self.folder = folder
        self.bin_dir = folder / "bin"
        self.bin_dir.mkdir(parents=True)
        (folder / "world").write_text(f"{jobs} {started}")
        self.go_to(0)
        here = os.path.dirname(__file__)  # noqa: PTH120
        for program in (*PROGRAMS, "sbatch", "salloc", "srun"):
            path = self.bin_dir / program
            path.write_text(
                f"#!{sys.executable} -IS\nimport sys; sys.path.append({here!r})\n"
                f"import slurm_commands; slurm_commands.main({str(folder)!r}, {program!r})\n"
            )
            path.chmod(0o755)

    def go_to(self, step):
        (self.folder / "next").write_text(str(step))
        (self.folder / "next").replace(self.folder / "step")

    def prepare(self, steps):
        for request in self.folder.glob("*.request"):
            for step in range(steps + 1):
                render(str(self.folder), request.read_text(), step)

    def calls(self):
        return (self.folder / "calls").read_text().split()


def read(path):
    with open(path) as file:  # noqa: PTH123
        return file.read()


def render(folder, request, step):
    key = zlib.crc32(request.encode())
    path = f"{folder}/{key}.{step}"
    if not os.path.exists(path):  # noqa: PTH110
        from pathlib import Path
        from runpy import run_path

        world = run_path(str(Path(__file__).with_name("slurm_world.py")))["World"]
        time_format, program, *args = request.split("\0")
        Path(f"{folder}/{key}.request").write_text(request)
        size, started = map(int, read(f"{folder}/world").split())
        draft = Path(f"{path}.{os.getpid()}")
        with draft.open("w") as file:
            file.writelines(world(size, started, step, time_format == "%s").reply(program, args))
        draft.replace(path)
    return path


def main(folder, program):
    with open(f"{folder}/calls", "a") as calls:  # noqa: PTH123
        calls.write(program + "\n")
    args = sys.argv[1:]
    if program == "sacct":  # whatever the window or the ids, the reply is the last step's jobs
        args = [a for a in args if not a.startswith("uts") and not a.replace(",", "").isdigit()]
    request = "\0".join([os.environ.get("SLURM_TIME_FORMAT", ""), program, *args])
    # A delimiter that is made up for each call is kept under a fixed name.
    swaps = {}
    for piece in request.split("~")[1:]:
        for size in (16, 6):
            if len(piece) >= size and set(piece[:size]) <= HEX:
                swaps[("~" + "z" * size + "^").encode()] = ("~" + piece[:size]).encode()
                break
    for fixed, token in swaps.items():
        request = request.replace(token.decode(), fixed.decode())
    path = render(folder, request, int(read(f"{folder}/step")))
    with open(path, "rb") as file:  # noqa: PTH123
        while chunk := file.read(1 << 18) + file.readline():
            for fixed, token in swaps.items():
                chunk = chunk.replace(fixed, token)
            sys.stdout.buffer.write(chunk)
