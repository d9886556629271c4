#!/bin/sh
# Sets Lorewright up if needed, then runs `lorewright ARGS`. With no arguments it starts the service.
here=$(dirname "$0")
[ $# -gt 0 ] || set -- up --welcome
exec sh "$here/scripts/python.sh" "$here/scripts/launch.py" run cli "$@"
