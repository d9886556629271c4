#!/bin/sh
# Sets the tests up if needed, then runs them.
#   ./test.sh               everything
#   ./test.sh quick [ARGS]  the rules and the service in process
#   ./test.sh ARGS          pytest alone, with these arguments
cd "$(dirname "$0")" || exit 1
unset PYTHONDONTWRITEBYTECODE # or every process would compile the source again

javascript() {
    if command -v node >/dev/null && command -v npm >/dev/null; then
        npm test --silent
    elif [ -n "$CI" ]; then
        echo "Error: Node.js is not installed, and CI must run the JavaScript unit tests." >&2
        return 1
    else
        echo "The JavaScript unit tests are skipped: Node.js is not installed."
    fi
}

# Tests also wait for timers, browsers and the disk, so two cores stay busy only with more than two workers.
if [ $# = 0 ]; then
    set -- --numprocesses 3 --durations 15
elif [ "$1" = quick ]; then
    shift
    set -- --numprocesses 3 -m "not slow" --ignore tests/browser "$@"
else
    exec sh scripts/python.sh scripts/launch.py dev pytest "$@"
fi

failed=0
sh scripts/python.sh scripts/launch.py dev pytest --dist loadfile --no-loadscope-reorder "$@" || failed=$?
javascript || failed=1
exit "$failed"
