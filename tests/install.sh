#!/usr/bin/env bash
# Install from a built wheel and from a git URL, outside the checkout, and run the real model with each.
set -euo pipefail
repo=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$BIN/python" -m build --wheel --outdir "$work" . > /dev/null
"$BIN/python" -m venv "$work/env"
cd "$work"
install() { env/bin/python -m pip install --quiet -c "$repo/constraints.txt" "$@"; }
run() {
  env/bin/longrule run hf:HuggingFaceTB/SmolLM2-135M-Instruct \
    --corpus builtin --tasks niah_single_2,qa_1 --lengths 512 --samples 1 "$@"
}

wheel=$(echo ./*.whl)
install "$wheel"
if env/bin/python -c "import torch" 2> /dev/null; then echo "The core install holds torch." >&2; exit 1; fi
run --dry-run
install "${wheel}[hf]"
run --out from-wheel

env/bin/python -m pip uninstall --quiet --yes longrule
# Older pips refuse a file URL after "name @", and the extra is installed already.
install "git+file://$repo"
run --out from-git
