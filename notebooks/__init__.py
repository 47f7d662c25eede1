"""The course notebooks, installed as `tflviz.notebooks` so that `tflviz lab` can hand them out."""
