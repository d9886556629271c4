#!/bin/sh
# Runs its arguments with the first Python that is new enough.
for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        exec "$python" "$@"
    fi
done
echo "Error: Lorewright needs Python 3.11 to 3.14. Get it from https://www.python.org/downloads/" >&2
exit 1
