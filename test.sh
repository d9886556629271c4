#!/bin/sh
# Sets the tests up if needed, then runs them. Arguments go to pytest.
cd "$(dirname "$0")" || exit 1
[ $# -gt 0 ] || set -- --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15
exec sh scripts/python.sh scripts/launch.py dev pytest "$@"
