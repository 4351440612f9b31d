#!/usr/bin/env bash
# Makes an environment in .venv, and a tagger from the names of three types. It then makes a better one from labels.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv .venv
.venv/bin/pip install --quiet --no-compile --constraint constraints.txt --editable .
sentence="Ines Calloway joined Northgate Freight in Rotterdam last spring."

.venv/bin/localcrf train --types person company city --output_dir runs/names --overwrite_output_dir
echo "$sentence" | .venv/bin/localcrf tag runs/names --to terminal

.venv/bin/localcrf train --train_file examples/train.conll --test_file examples/test.conll \
    --output_dir runs/quickstart --overwrite_output_dir
echo "$sentence" | .venv/bin/localcrf tag runs/quickstart --to terminal
