"""Copied to sitecustomize.py, it moves the time of day of a server and of its child process."""

import time
from pathlib import Path

OFFSET = Path(__file__).with_name("offset")
real_time = time.time

if __name__ == "sitecustomize":
    time.time = lambda: real_time() + float(OFFSET.read_text())
