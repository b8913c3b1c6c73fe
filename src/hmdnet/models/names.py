"""The networks' names, for code that must not wait for torch to load."""

from typing import Literal

Architecture = Literal["hmdnet", "hmdnet-patch", "yolov5n", "yolov5s", "yolo-mobilenetv2", "yolo-resnet50"]
