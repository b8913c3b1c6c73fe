"""The agent on a device, and what it exchanges with the pipeline. Valid on Python 3.8."""
