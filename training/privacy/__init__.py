"""What a model is kept from learning."""
