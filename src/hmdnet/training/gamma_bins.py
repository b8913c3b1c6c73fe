"""The bins of the gammas' histogram. They stand apart so that the report draws it without loading torch."""

GAMMA_BINS, GAMMA_BIN_WIDTH = 60, 0.05  # the last bin also takes every larger gamma
