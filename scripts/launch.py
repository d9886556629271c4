"""Set up `.venv` if it is missing or out of date, then run a module in it: `launch.py run|dev MODULE [ARGS]`.

It uses the standard library alone, so Python is all that a fresh machine needs.
"""

import hashlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
EMBEDDINGS_EXTRA = ("huggingface-hub", "onnxruntime", "tokenizers")
SUPPORTED_PYTHONS = ("3.14", "3.13", "3.12", "3.11")
"""The versions for which every pin has a wheel, best first. Another is tried only if none of these is installed."""

_TELL_VERSION = (
    "import sys, sysconfig; "
    "print('%d.%d' % sys.version_info[:2] + 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED')))"
)
# What pip prints for each cause. It reports a missing version after a network error too, so the order matters.
_CAUSES = {
    "No space left|not enough space": "the disk is full.",
    "SOCKS": "pip cannot use a SOCKS proxy. For this one start, set HTTPS_PROXY to an http:// proxy, or unset yours.",
    "CERTIFICATE_VERIFY_FAILED": "pip does not trust the server's certificate. Name your authority's file in PIP_CERT.",
    "Permission denied|Access is denied": "a file in {venv} cannot be written. Is Lorewright still running?",
    "Failed (to build|building)|subprocess-exited-with-error|metadata-generation-failed": "{no_wheel}",
    "Retrying|Connection(Reset)?Error|timed out|ProxyError": "the network or the proxy failed. Try again.",
    "No matching distribution": "{no_wheel}",
}


def succeeds(*command: object) -> bool:
    # Set-up talks on stderr, so that a command's own output can be piped even on the first run.
    return subprocess.call([str(part) for part in command], stdout=sys.stderr, cwd=ROOT) == 0


def version_of(*python: object) -> str | None:
    """Such as `3.13`, or `3.13t` for a free-threaded build. `None` if the command does not run."""
    try:
        told = subprocess.run([*map(str, python), "-c", _TELL_VERSION], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return told.stdout.decode(errors="replace").strip() if told.returncode == 0 else None


def supported_python() -> list[str] | None:
    """The command of a supported Python: this one, or else one from Windows' launcher or from the path."""
    others = (command for version in SUPPORTED_PYTHONS for command in (["py", f"-{version}"], [f"python{version}"]))
    candidates = [sys.executable], *others, ["python"]
    return next((command for command in candidates if version_of(*command) in SUPPORTED_PYTHONS), None)


def create_environment() -> None:
    """Create `.venv`, or replace one whose Python has no wheels if a better Python has been installed since."""
    created = VENV / "created"
    if created.exists() and PYTHON.exists() and (version_of(PYTHON) in SUPPORTED_PYTHONS or not supported_python()):
        return
    if not succeeds(*supported_python() or [sys.executable], "-m", "venv", "--clear", VENV):
        sys.exit(f"Error: cannot create {VENV}. On Debian or Ubuntu, install python3-venv first.")
    created.touch()


def stamp_of(pins: str, *packages: str) -> Path:
    """The file that records an installation, until the pins change."""
    wanted = repr(pip_options(pins, *packages)).encode()
    return VENV / f"installed-{hashlib.sha256((ROOT / pins).read_bytes() + wanted).hexdigest()[:16]}"


def pip_options(pins: str, *packages: str) -> tuple[str, ...]:
    return ("-c", pins, *packages) if packages else ("-r", pins)


def cause_of(pips_errors: str) -> str:
    version = version_of(PYTHON)
    advice = (
        "The package is named above."
        if version in SUPPORTED_PYTHONS
        else f"Install Python {SUPPORTED_PYTHONS[0]} from https://www.python.org/downloads/, then start again."
    )
    no_wheel = f"a package has no ready-made build for Python {version} on this system. {advice}"
    cause = next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, pips_errors)), "see above.")
    return cause.format(no_wheel=no_wheel, venv=VENV)


def install(pins: str, *packages: str, without_them: str = "") -> None:
    """Everything in the file `pins`; or only `packages`, at the versions that it names.

    If `without_them` says what happens then, a failure is only reported, and not tried again until the pins change.
    """
    stamp = stamp_of(pins, *packages)
    if stamp.exists():
        return
    print("Installing Lorewright's dependencies. This happens once.", file=sys.stderr)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *pip_options(pins, *packages)]
    done = subprocess.run(pip, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", cwd=ROOT)
    print(done.stdout, end="", file=sys.stderr)
    if done.returncode != 0:
        if not without_them:
            sys.exit(f"Error: the dependencies could not be installed: {cause_of(done.stdout)}")
        print(f"Warning: {without_them} To try again, delete {stamp}.", file=sys.stderr)
    stamp.touch()


def main(purpose: str, *module_and_args: str) -> None:
    pins = "requirements-dev.txt" if purpose == "dev" else "requirements.txt"
    if not (PYTHON.exists() and stamp_of(pins).exists()):
        create_environment()
        install(pins)
    if os.environ.get("LOREWRIGHT_DATABASE_URL", "").startswith("postgres"):
        install("requirements-dev.txt", "psycopg[binary]")
    if purpose != "dev" and os.environ.get("LOREWRIGHT_EMBEDDINGS") != "off":
        fallback = "the local embedding model cannot be installed here, so search will use keywords."
        install("requirements-dev.txt", "--only-binary=:all:", *EMBEDDINGS_EXTRA, without_them=fallback)

    # -P keeps the working directory off the import path, where a folder named `api` would shadow ours.
    command = [str(PYTHON), "-P", "-m", *module_and_args]
    os.environ["PYTHONPATH"] = str(ROOT)
    if purpose == "run":
        os.environ["LOREWRIGHT_LAUNCHER"] = sys.executable  # `setup` has SillyTavern start Lorewright the same way
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the child, which stops in good order
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(*sys.argv[1:])
