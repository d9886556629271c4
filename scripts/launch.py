"""Set up `.venv` if it is missing or out of date, then run a module in it: `launch.py run|dev MODULE [ARGS]`.

It uses the standard library alone, so Python is all that a fresh machine needs.
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EMBEDDINGS_EXTRA = ("huggingface-hub", "onnxruntime", "tokenizers")


def succeeds(*command: object) -> bool:
    # Set-up talks on stderr, so that a command's own output can be piped even on the first run.
    return subprocess.call([str(part) for part in command], stdout=sys.stderr, cwd=ROOT) == 0


def install(pins: str, *packages: str, without_them: str = "") -> None:
    """Everything in the file `pins`; or only `packages`, at the versions that it names.

    If `without_them` says what happens then, a failure is only reported, and not tried again until the pins change.
    """
    wanted = ("-c", pins, *packages) if packages else ("-r", pins)
    stamp = VENV / f"installed-{hashlib.sha256((ROOT / pins).read_bytes() + repr(wanted).encode()).hexdigest()[:16]}"
    if stamp.exists():
        return
    print("Installing Lorewright's dependencies. This happens once.", file=sys.stderr)
    if not succeeds(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *wanted):
        if not without_them:
            sys.exit("Error: the dependencies could not be installed. Check the network, then try again.")
        print(f"Warning: {without_them} To try again, delete {stamp}.", file=sys.stderr)
    stamp.touch()


def main(purpose: str, *module_and_args: str) -> None:
    created = VENV / "created"
    if not (created.exists() and PYTHON.exists()):
        if not succeeds(sys.executable, "-m", "venv", "--clear", VENV):
            sys.exit(f"Error: cannot create {VENV}. On Debian or Ubuntu, install python3-venv first.")
        created.touch()
    install("requirements-dev.txt" if purpose == "dev" else "requirements.txt")
    if os.environ.get("LOREWRIGHT_DATABASE_URL", "").startswith("postgres"):
        install("requirements-dev.txt", "psycopg[binary]")
    if purpose != "dev" and os.environ.get("LOREWRIGHT_EMBEDDINGS") != "off":
        fallback = "the local embedding model cannot be installed here, so search will use keywords."
        install("requirements-dev.txt", "--only-binary=:all:", *EMBEDDINGS_EXTRA, without_them=fallback)

    # -P keeps the working directory off the import path, where a folder named `api` would shadow ours.
    command = [str(PYTHON), "-P", "-m", *module_and_args]
    os.environ["PYTHONPATH"] = str(ROOT)
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the child, which stops in good order
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(*sys.argv[1:])
