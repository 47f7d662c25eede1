"""Put tiny PyTorch networks through Google's exporter, into tests/zoo/torch_<network>_<variant>.tflite.

Needs `pip install litert-torch`. Weights are random and seeded.
"""

import tempfile
from pathlib import Path

import litert_torch
import torch
from ai_edge_quantizer import quantizer, recipe
from torch import nn
from torch.nn import functional as F

ZOO = Path(__file__).resolve().parents[1] / "tests" / "zoo"
IMAGE, SEQUENCE = (1, 3, 12, 12), (1, 4, 8)
RECIPES = {
    "int8": recipe.static_wi8_ai8,
    "16x8": recipe.static_wi8_ai16,
    "dynamic": recipe.dynamic_wi8_afp32,
    "int4": recipe.weight_only_wi4_afp32,
}


class Net(nn.Module):
    """A function of the input and of some layers."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def networks():
    """Each one's name, module, input shape and variants."""
    stem = nn.Sequential(nn.Conv2d(3, 4, 7, 2, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    head = nn.Sequential(nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5))
    residual = Net(lambda x, conv: x + conv(x), nn.Conv2d(4, 4, 3, 1, 1))
    yield "resnet", nn.Sequential(stem, residual, head), IMAGE, ["float32", "int8", "16x8"]

    def unet(x, down, up):
        y = down(x)
        return torch.cat([up(y), F.interpolate(y, scale_factor=2, mode="bilinear", align_corners=True)], 1)

    down = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1, padding_mode="reflect"), nn.InstanceNorm2d(4), nn.PReLU(4))
    yield "unet", Net(unet, down, nn.ConvTranspose2d(4, 2, 2, 2)), IMAGE, ["float32", "int8"]

    def pools(x):
        padded = F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
        return (
            padded,
            F.max_pool2d(x, 2, 1, dilation=2),
            F.max_pool3d(x[None], 2),
            F.adaptive_avg_pool2d(x, 5),
        )

    yield "pools", Net(pools), IMAGE, ["float32"]
    encoder = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
    yield "transformer", encoder, SEQUENCE, ["int8", "dynamic", "int4"]
    similarity = Net(lambda x, dense: torch.einsum("bij,bkj->bik", dense(x), x), nn.Linear(8, 8))
    yield "similarity", similarity, SEQUENCE, ["16x8"]
    yield "gru", Net(lambda x, gru: gru(x)[0], nn.GRU(8, 4, batch_first=True)), (1, 2, 8), ["int8"]


def quantized(path, variant, shape):
    tool = quantizer.Quantizer(str(path))
    tool.load_quantization_recipe(RECIPES[variant]())
    examples = {"serving_default": [{"args_0": torch.randn(shape).numpy()} for _ in range(20)]}
    return tool.quantize(tool.calibrate(examples) if tool.need_calibration else None).quantized_model


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        for name, module, shape, variants in networks():
            exported = Path(folder, f"{name}.tflite")
            litert_torch.convert(module.eval(), (torch.randn(shape),)).export(str(exported))
            for variant in variants:
                data = exported.read_bytes() if variant == "float32" else quantized(exported, variant, shape)
                (ZOO / f"torch_{name}_{variant}.tflite").write_bytes(data)
