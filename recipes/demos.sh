#!/usr/bin/env bash
# Rebuilds both demo models: recipes/demos.sh WORK_FOLDER. Needs pip install '.[train,demos]'. Repeat it to resume.
set -euo pipefail
work=$1
[ -f "$work/data/speakers.csv" ] || python -m recipes.chitchat "$work/data"

# The first stage learns the language from every message. The second learns only from answers to someone else.
# Its test conversations are among the first's.
first=(--epochs 2 --set data.valid_share=0.02 --set data.test_share=0.02
  --set network.window=40 --set network.reply_length=28 --set training.validate_every=500000)
second=(--epochs 1 --set data.self_replies=false --set data.valid_share=0.015 --set data.test_share=0.015)

profile=("$work/data/turns.csv" --speakers "$work/data/speakers.csv")
persona train "${profile[@]}" "${first[@]}" --out "$work/profile-1"
persona train "${profile[@]}" "${second[@]}" --init "$work/profile-1" --out "$work/profile-2"
persona export "$work/profile-2" --compact --out persona_serve/demos/demo-profile

speaker=("$work/data/turns.csv" --set data.max_speakers=12)
persona train "${speaker[@]}" "${first[@]}" --cvae --set training.bow_weight=0.5 --out "$work/speaker-1"
persona train "${speaker[@]}" "${second[@]}" --init "$work/speaker-1" --out "$work/speaker-2" \
  --set training.bow_weight=0.1 --set training.kl_anneal_share=0
# Without the bag-of-words loss the KL falls, and the decoder leans on the post instead of on z.
persona train "${speaker[@]}" "${second[@]}" --init "$work/speaker-2" --out "$work/speaker-3" \
  --set training.bow_weight=0 --set training.free_bits=0.03 --set training.kl_anneal_share=0 --set training.seed=1
python -m recipes.keep_pseudonyms "$work/speaker-3" "$work/speaker"
persona export "$work/speaker" --compact --out persona_serve/demos/demo-speaker
