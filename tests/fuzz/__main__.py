"""Fuzzes one parser with atheris: python -m tests.fuzz NAME. It goes on after a finding."""

import argparse
import logging
import os
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

import jobglass
from tests.fuzz import catalogue

SLOW_SECONDS = 2  # of CPU, for one input
WORDS = (re.compile(rb"\d+"), re.compile(rb"[\w.:/@+-]+"))
# Changing a byte at a time seldom leaves a record whole with one extreme value in it.
ODD = (
    *b"0 1 -1 1.5 nan inf 1e999 1e17 2147483648 4294967294 253402300800 9223372036854775808 N/A "
    b'NONE - , [ ] n[2-1] a,a 1-0 0-0:0 1-999999999 null true [] {} "" % \\ \xff \0 \r'.split(b" "),
    *(b"", b" ", b"\n", b"9" * 17, b"9" * 400, b"9" * 5000, b"1" + b" " * 3000 + b"x"),
    *(text.encode() for text in "²٣İ\u2028"),
)


def mutate(data, max_size, seed):
    dice = random.Random(seed)
    words = list(dice.choice(WORDS).finditer(data))
    if not words or dice.random() < 0.4:
        return atheris.Mutate(data, max_size)
    start, end = dice.choice(words).span()
    other = dice.choice(ODD) if dice.random() < 0.8 else dice.choice(words)[0]
    return (data[:start] + other + data[end:])[:max_size]


class Run:
    def __init__(self, name, target, seconds, folder, scratch):
        self.name, self.target, self.folder, self.scratch = name, target, folder, scratch
        self.deadline, self.cpu = time.monotonic() + seconds, time.process_time()
        self.executions, self.findings = 0, set()

    def one(self, data):
        self.executions += 1
        began = time.process_time()
        try:
            self.target.check(data)
            assert time.process_time() - began < SLOW_SECONDS, "slow"
        except Exception as error:
            self.note(data, error)
        if time.monotonic() > self.deadline:
            self.end()

    def note(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
        kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if kind not in self.findings:
            self.findings.add(kind)
            (self.folder / kind).write_bytes(data)
            print(f"FINDING {self.folder / kind}: {error!s:.300}", flush=True)

    def end(self):
        """libFuzzer would exit without coming back to Python."""
        cpu = time.process_time() - self.cpu
        print(f"{self.name}: {self.executions} executions, {cpu:.0f} s of CPU, ", end="")
        print(f"{len(self.findings)} findings", flush=True)
        shutil.rmtree(self.scratch)
        os._exit(bool(self.findings))


def fuzz(name, seconds, folder, scratch):
    package = Path(jobglass.__file__).parent
    files = package.glob(catalogue.TARGETS[name][1] + ".py")
    modules = [".".join(f.relative_to(package.parent).with_suffix("").parts) for f in files]
    with atheris.instrument_imports(include=modules):
        target = catalogue.load(name, scratch)
    corpus, seeds = folder / "corpus", list(target.seeds())
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    longest = max(map(len, seeds)) + 6000
    options = [f"-max_len={longest}", "-len_control=0", f"-artifact_prefix={folder}/"]
    run = Run(name, target, seconds, folder, scratch)
    argv = [name, str(corpus), *options, "-timeout=120", "-verbosity=0"]
    atheris.Setup(argv, run.one, custom_mutator=mutate)
    atheris.Fuzz()


parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("name", choices=catalogue.TARGETS)
parser.add_argument("findings", nargs="*", type=Path, help="run these inputs, without atheris")
parser.add_argument("--seconds", type=float, default=600)
parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="corpus and findings")
arguments = parser.parse_args()
logging.disable(logging.WARNING)
with tempfile.TemporaryDirectory(prefix="jobglass-fuzz-") as scratch:
    if arguments.findings:
        for path in arguments.findings:
            catalogue.load(arguments.name, Path(scratch)).check(path.read_bytes())
    else:
        try:
            import atheris
        except ImportError:
            sys.exit("needs atheris: pip install atheris")
        fuzz(arguments.name, arguments.seconds, arguments.out / arguments.name, Path(scratch))
