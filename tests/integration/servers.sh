#!/usr/bin/env bash
# Install real model servers into .servers/, then run the tests that launch them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

BIN=${BIN:-.venv/bin}
# In one prefix, Ollama loads llama.cpp's copy of ggml and crashes, so each gets its own.
PROGRAMS=("llama.cpp=9222=cpu*" "ollama=0.24.0=cpu*")
# What `transformers serve` needs, kept out of the project's environment.
PACKAGES=(fastapi==0.168.4 openai==3.76.1 uvicorn==0.58.0)

ready() { [[ $(cat "$1/.pins" 2>/dev/null) == "$2" ]]; }

for pin in "${PROGRAMS[@]}"; do
    folder=$PWD/.servers/${pin%%=*}
    ready "$folder" "$pin" && continue
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is needed to install llama.cpp and Ollama from conda-forge. Put it on PATH." >&2
        exit 1
    fi
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$pin"
    echo "$pin" >"$folder/.pins"
done

if ! ready .servers/python "${PACKAGES[*]}"; then
    rm -rf .servers/python
    "$BIN/python" -m pip install --quiet -c constraints.txt --target .servers/python "${PACKAGES[@]}"
    echo "${PACKAGES[*]}" >.servers/python/.pins
fi

OMP_NUM_THREADS=1 exec "$BIN/pytest" -q tests/integration/test_real_servers.py tests/integration/test_restarts.py \
    tests/integration/test_real_gate.py "$@"
