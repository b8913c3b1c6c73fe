"""Reads the MLflow model registry without MLflow's client. Valid on Python 3.8."""
