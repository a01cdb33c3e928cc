#!/usr/bin/env bash
# Install the vendors' SDKs into .servers/, then hold the mocks to their types. No vendor is called.
set -euo pipefail
cd "$(dirname "$0")/../.."

FOLDER=${LONGRULE_VENDORS:-$PWD/.servers/vendors}
pin() { grep "^$1==" constraints.txt; }

[[ -x $FOLDER/bin/pip ]] || "${PYTHON:-python3}" -m venv "$FOLDER"
"$FOLDER/bin/pip" install --quiet "$(pin pytest)" "$(pin hypothesis)" \
    openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 -e .
exec "$FOLDER/bin/pytest" -q tests/integration/test_vendors.py "$@"
