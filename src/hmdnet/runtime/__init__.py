"""Everything that running and scoring a model needs. Valid on Python 3.8."""
