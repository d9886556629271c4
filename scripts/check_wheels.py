"""Check that every pin in requirements.txt has a wheel for Windows and macOS on each supported Python.

Users there seldom have a compiler. uv reads only the package index's listings, so this takes a few seconds.
"""

import subprocess
import sys
from itertools import product

from scripts.launch import ROOT, SUPPORTED_PYTHONS

PLATFORMS = ("x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc", "x86_64-apple-darwin", "aarch64-apple-darwin")


def lacks_wheels(platform: str, python: str) -> bool:
    command = [sys.executable, "-m", "uv", "pip", "compile", "requirements.txt", "--quiet", "--only-binary=:all:"]
    target = ["--python-platform", platform, "--python-version", python, "--python", sys.executable]
    failed = subprocess.call([*command, *target], stdout=subprocess.DEVNULL, cwd=ROOT) != 0
    if failed:
        print(f"Error: the pins cannot be installed from wheels on {platform} with Python {python}.", file=sys.stderr)
    return failed


if __name__ == "__main__":
    sys.exit(sum(lacks_wheels(*target) for target in product(PLATFORMS, SUPPORTED_PYTHONS)))
