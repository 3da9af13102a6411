#!/usr/bin/env bash
# Rebuilds both demo models: recipes/demos.sh WORK_FOLDER. Needs pip install '.[train,demos]'. Repeat it to resume.
set -euo pipefail
work=$1
[ -f "$work/data/speakers.csv" ] || python -m recipes.chitchat "$work/data"
optimiser=(--set training.state_rate=0.25 --set training.start_rate=0.25 --set training.rare_damping=0)
# The recipe has scrubbed this public data already.
public=(--set data.memorise=true --keep-contact-details --directions keep)

# The trunk learns the language from every message.
persona train "$work/data/turns.csv" --model seq2seq --epochs 3 --out "$work/trunk" \
  --set data.valid_share=0.02 --set data.test_share=0.02 --set training.validate_every=1000000 \
  --set network.window=40 --set network.reply_length=28 --set network.dropout=0.15 \
  --set network.encoder_size=128 --set network.decoder_size=384 --set network.attention_size=96 \
  --set training.learning_rate=0.016 "${optimiser[@]}" "${public[@]}"

# The demos learn only from answers to someone else. Their test conversations are among the trunk's.
answers=("$work/data/turns.csv" --init "$work/trunk" --epochs 2 --set data.self_replies=false
  --set data.valid_share=0.015 --set data.test_share=0.015 --set training.validate_every=1000000
  --set network.dropout=0.2 --set training.weight_decay=0.1 --set training.learning_rate=0.00533 "${optimiser[@]}"
  "${public[@]}")

persona train "${answers[@]}" --model profile --speakers "$work/data/speakers.csv" --out "$work/profile"
persona export "$work/profile" --compact --out persona_serve/demos/demo-profile

# Without the bag-of-words loss the KL stays low, and the decoder leans on the post instead of on z.
persona train "${answers[@]}" --model speaker-addressee --cvae --out "$work/all-speakers" \
  --set data.max_speakers=12 --set network.latent_size=4 --set training.bow_weight=0 --set training.free_bits=0.5 \
  --set training.start_rate=0.6
python -m recipes.keep_pseudonyms "$work/all-speakers" "$work/speaker"
persona export "$work/speaker" --compact --out persona_serve/demos/demo-speaker
