"""What is measured."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .generated import GENERATORS

ROOT = Path(__file__).parent.parent
CACHE = ROOT / "build" / "benchmarks"


@dataclass(frozen=True)
class Case:
    name: str
    locate: Callable[[], Path]
    pins: dict[str, list[int]] = field(default_factory=dict)
    sample: dict[str, list[int]] = field(default_factory=dict)  # the shapes that it is run at
    has_peers: bool = True


def _both_ways(name: str, locate: Callable[[], Path], **pins: list[int]) -> list[Case]:
    return [Case(f"{name}/dynamic", locate, {}, pins), Case(f"{name}/pinned", locate, pins, pins)]


def _fixture(name: str, **pins: list[int]) -> list[Case]:
    return _both_ways(name, lambda: ROOT / "fixtures" / f"{name}.onnx", **pins)


def _cached(name: str, write: Callable[[Path], object]) -> Path:
    folder, unfinished = CACHE / name, CACHE / f"{name}.unfinished"
    if not folder.exists():
        unfinished.mkdir(parents=True, exist_ok=True)
        write(unfinished / "model.onnx")
        unfinished.rename(folder)
    return folder / "model.onnx"


def _published(name: str, repository: str, file: str, **pins: list[int]) -> list[Case]:
    def download(path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(repository, file), path)

    return _both_ways(name, lambda: _cached(name, download), **pins)


def _generated(name: str) -> Case:
    # No peer finishes the deepest within the time limit.
    return Case(name, lambda: _cached(name, GENERATORS[name]), has_peers=name != "deep_200k")


def _shapes_in(feed: Path) -> dict[str, list[int]]:
    return {name: list(array.shape) for name, array in np.load(feed).items() if array.ndim}


ZOO = {
    model: _shapes_in(model.with_suffix(".npz"))
    for model in sorted((ROOT / "fixtures" / "zoo").glob("*.onnx"))
}
_CACHE_SHAPES = {f"past.{n}.{part}": [1, 2, 9, 8] for n in range(8) for part in ("key", "value")}
_TOKENS = {name: [2, 128] for name in ("input_ids", "attention_mask", "token_type_ids")}
SUITES = {
    "fixtures": [
        *_fixture("mask_rcnn", image=[3, 120, 160]),
        *_fixture("resnet50", image=[1, 3, 64, 96]),
        *_fixture("qwen_kv_cache", input_ids=[1, 4], attention_mask=[1, 13], **_CACHE_SHAPES),
        *_fixture("gru_spotter", audio=[30, 1, 20]),
        *_fixture("tf_detector", input_tensor=[1, 48, 80, 3]),
    ],
    "zoo": [Case(model.stem, model.resolve) for model in ZOO],
    "zoo-pinned": [Case(model.stem, model.resolve, pins) for model, pins in ZOO.items()],
    "published": [
        *_published("minilm", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", **_TOKENS),
        *_published(
            "piper",
            "rhasspy/piper-voices",
            "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
            input=[1, 12],
            input_lengths=[1],
            scales=[3],
        ),
        *_published(
            "kokoro",
            "onnx-community/Kokoro-82M-v1.0-ONNX",
            "onnx/model.onnx",
            input_ids=[1, 6],
            style=[1, 256],
            speed=[1],
        ),
    ],
    "deep": [_generated(name) for name in GENERATORS if name.startswith("deep")],
    "heavy": [_generated(name) for name in GENERATORS if not name.startswith("deep")],
}
INFERENCE = [
    *SUITES["published"],
    *_published("minilm_int8", "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", **_TOKENS),
]
