#!/usr/bin/env bash
# Install the vendors' SDKs into .servers/, then hold the batch mocks and our requests to them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

SDKS=${LONGRULE_SDKS:-$PWD/.servers/sdks}
[[ -d $SDKS ]] || "$BIN/pip" install --quiet --no-compile -c constraints.txt --target "$SDKS" \
    openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0
PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$SDKS OMP_NUM_THREADS=1 exec "$BIN/pytest" -q tests/integration/test_batch_contracts.py "$@"
