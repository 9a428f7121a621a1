#!/bin/sh
# Makes the secrets of compose.yaml, and leaves alone any that exist.
set -eu
folder="${1:-$(dirname "$0")/secrets}"
mkdir -p "$folder"
# The folder keeps this host's other users out. Compose mounts the files with their own modes, and
# the containers' users must be able to read them.
chmod 700 "$folder"
for name in operator_token redis_password; do
  [ -s "$folder/$name" ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$folder/$name"
  chmod 644 "$folder/$name"
done
