"""A pretrained Llama-family model: its files, its prompt and its runtime. Nothing here imports torch."""
