"""The one training loop, which the base, sparse and fine-tuning phases share."""
