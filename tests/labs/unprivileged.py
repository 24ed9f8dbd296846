"""Runs jobglass as an account that may not be able to read the checkout, or the tests' Python."""

import atexit
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path

import jobglass
import jobglass_dashboards

ACCOUNT = "nobody"
PYTHON = f"/usr/bin/python3.{sys.version_info.minor}"


@cache
def packages():
    """A copy of the product and its dependencies that anyone can read, for PYTHONPATH."""
    folder = Path(tempfile.mkdtemp(prefix="jobglass-packages-"))
    atexit.register(shutil.rmtree, folder)
    unused = shutil.ignore_patterns("playwright", "mypy*")  # most of the size
    shutil.copytree(sysconfig.get_path("purelib"), folder, ignore=unused, dirs_exist_ok=True)
    for package in (jobglass, jobglass_dashboards):
        shutil.copytree(package.__path__[0], folder / package.__name__, dirs_exist_ok=True)
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    return str(folder)
