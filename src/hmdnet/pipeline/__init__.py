"""Params, paths, MLflow, the gate and the report: what the DVC stages share."""
