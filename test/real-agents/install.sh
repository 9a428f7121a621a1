#!/bin/sh
# Installs the pinned agent CLIs from their makers' npm packages, and a Node that all of them accept.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
tools=${JOBWIRE_TEST_TOOLS:-$root/.tools}
mkdir -p "$tools"
tools=$(cd "$tools" && pwd)

# Qwen Code needs Node 22 or later.
if [ ! -x "$tools/node/bin/node" ]; then
  if [ "$(node -p 'parseInt(process.versions.node)')" -ge 22 ]; then
    mkdir -p "$tools/node/bin"
    ln -sf "$(node -p process.execPath)" "$tools/node/bin/node"
  elif command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$tools/node" -c conda-forge 'nodejs>=22'
  else
    echo "Qwen Code needs Node 22 or later. Run this with such a Node, or install micromamba." >&2
    exit 1
  fi
fi

PATH=$tools/node/bin:$PATH npm install --prefix "$tools" --save-exact --no-audit --no-fund \
  @openai/codex@0.177.3 \
  @anthropic-ai/claude-code@2.1.358 \
  @google/gemini-cli@0.72.0 \
  @qwen-code/qwen-code@0.24.4 \
  opencode-ai@1.19.5
