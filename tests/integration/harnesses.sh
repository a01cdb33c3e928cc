#!/usr/bin/env bash
# Install lm-eval, Inspect and OpenCompass into .servers/, then run their tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

PYTHON=${PYTHON:-python3}
export LONGRULE_HARNESSES=${LONGRULE_HARNESSES:-$PWD/.servers/harnesses}
pin() { grep "^$1==" constraints.txt; }

# constraints.txt as a whole conflicts with Inspect's own limits, so only these are taken from it.
install() {
    local folder=$LONGRULE_HARNESSES/$1 pins="$(pin torch) ${*:2}"
    [[ $(cat "$folder/.pins" 2>/dev/null) == "$pins" ]] && return
    rm -rf "$folder"
    "$PYTHON" -m venv "$folder"
    # First, so that no other package chooses a different build.
    "$folder/bin/pip" install --quiet --no-compile "$(pin torch)"
    "$folder/bin/pip" install --quiet --no-compile "$(pin torch)" "${@:2}"
    echo "$pins" >"$folder/.pins"
}

install main ".[hf,lm-eval,inspect]" "lm-eval[api,hf]==0.4.13" inspect-ai==0.3.298 openai==3.76.1 \
    fsspec==2026.6.0 s3fs==2026.6.0 boto3==1.43.117 "$(pin transformers)" "$(pin pytest)" "$(pin hypothesis)"
# Its Hugging Face models call a method that transformers 5 has dropped, and a newer pyarrow refuses its NumPy 1.
install opencompass opencompass==0.5.4 transformers==4.57.6 pyarrow==20.0.0

# From a wheel, which shows that the task files and the entry point are shipped.
"$LONGRULE_HARNESSES/main/bin/pip" install --quiet --no-deps --force-reinstall .
OMP_NUM_THREADS=1 exec "$LONGRULE_HARNESSES/main/bin/pytest" -q tests/integration/test_harnesses.py "$@"
