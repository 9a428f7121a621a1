#!/bin/sh
# Runs the real-agent suite, or with `record` the screen recorder; other arguments go to vitest.
# The network namespace has only loopback, and the PID namespace takes the agents' daemons with it.
# /tmp is new, because agents keep sockets there that the user's own agents would share.
set -eu

cd "$(dirname "$0")/../.."
tools=${JOBWIRE_TEST_TOOLS:-$PWD/.tools}
if [ ! -x "$tools/node_modules/.bin/codex" ]; then
  echo "No agent CLIs in $tools. Run test/real-agents/install.sh first." >&2
  exit 1
fi
tools=$(cd "$tools" && pwd)
for folder in "$PWD" "$tools"; do
  case $folder in /tmp/*)
    echo "The agents get a /tmp of their own, which would hide $folder. Move that out of /tmp." >&2
    exit 1
  esac
done

mode=test
if [ "${1:-}" = record ]; then
  mode=record
  shift
fi

node scripts/build.mjs

# The inner user namespace drops root, under which the agents behave differently.
exec env -i PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8 TZ=UTC \
  JOBWIRE_TEST_TOOLS="$tools" \
  unshare --map-root-user --net --pid --fork --kill-child --mount-proc \
  sh -c 'ip link set lo up && mount -t tmpfs tmpfs /tmp &&
    unshare --map-user=1000 --map-group=1000 "$@"' sh \
  "$(command -v node)" node_modules/vitest/vitest.mjs run \
  --config test/real-agents/vitest.config.mjs --mode "$mode" "$@"
