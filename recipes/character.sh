#!/usr/bin/env bash
# Rebuilds demo-character: recipes/character.sh SPC_CSV WORK_FOLDER. Needs pip install '.[train,demos]'. Repeat it to resume.
set -euo pipefail
spc=$1 work=$2
[ -f "$work/data/train/talk.jsonl" ] || python -m recipes.character "$spc" --out "$work/data"

# The data sets each pair's history itself, and its addresses are made up.
common=(--epochs 1 --keep-contact-details --set data.memorise=true --set training.history_dropout=0
  --set data.valid_share=0.01 --set data.test_share=0.005 --set training.validate_every=100000)
persona train "$work/data/train" --backbone HuggingFaceTB/SmolLM2-135M-Instruct --out "$work/run" \
  "${common[@]}" --set training.learning_rate=1e-3
persona train "$work/data/finishing" --init "$work/run" --out "$work/finished" \
  "${common[@]}" --set training.learning_rate=6e-4
persona train "$work/data/polishing" --init "$work/finished" --out "$work/polished" \
  "${common[@]}" --set training.learning_rate=4e-4
python -m recipes.ship_adapter "$work/polished" persona_serve/adapters/demo-character
