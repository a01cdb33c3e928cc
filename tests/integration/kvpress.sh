#!/usr/bin/env bash
# Install kvpress into .servers/, then run its tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

FOLDER=${LONGRULE_KVPRESS:-$PWD/.servers/kvpress}
pin() { grep "^$1==" constraints.txt; }

# kvpress needs an older transformers than constraints.txt has.
[[ -x $FOLDER/bin/pip ]] || "${PYTHON:-python3}" -m venv "$FOLDER"
# First, so that no other package chooses a different build.
"$FOLDER/bin/pip" install --quiet --no-compile "$(pin torch)"
"$FOLDER/bin/pip" install --quiet --no-compile "$(pin torch)" "$(pin pytest)" "$(pin hypothesis)" kvpress==0.5.5 -e .
OMP_NUM_THREADS=1 exec "$FOLDER/bin/pytest" -q tests/integration/test_kvpress.py "$@"
