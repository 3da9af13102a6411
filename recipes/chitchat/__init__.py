"""The demo models' corpus, made from the BYU Chit-Chat dataset (Myers, Etchart and Fulda, 2020; MIT)."""
