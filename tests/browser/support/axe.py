"""axe-core, in the version that package.json pins. It is installed once from npm, unless `npm ci` has done so."""

import json
import subprocess
from functools import cache

from filelock import FileLock
from platformdirs import user_cache_path

from lorewright.resources import ROOT
from tests.support.hosting.programs import program

_FIND = """async (within) => (await axe.run(within, {resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .flatMap(({id, nodes}) => nodes.map(({html, failureSummary}) => `${id}: ${html} ${failureSummary}`))"""


@cache
def _source():
    version = json.loads((ROOT / "package.json").read_text())["devDependencies"]["axe-core"]
    folder = user_cache_path("lorewright", appauthor=False) / f"axe-core-{version}"
    checked_out, cached = (root / "node_modules" / "axe-core" / "axe.min.js" for root in (ROOT, folder))
    if checked_out.exists():
        return checked_out.read_text("utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not cached.exists():
            (folder / "package.json").write_text('{"private": true}')
            command = [program("npm"), "install", f"axe-core@{version}", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(command, cwd=folder, check=True)
    return cached.read_text("utf-8")


def serious_findings(page, within="html"):
    """What axe-core rates as serious or critical, with all its default rules."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {_source()} }}")
    return page.evaluate(_FIND, within)
