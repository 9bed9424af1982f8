"""YOLO26n INT8 for benchmarks/scenes.py, in a process of its own.

With a folder, it prints the network's seconds a tile at its best throughput on every core. With a scene too, it runs
SAHI's sliced prediction on that file.
"""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.scenes import OVERLAP, TILE
from lssdet_edge.backends.openvino import import_openvino

openvino = import_openvino()


def model_in(folder):
    """The model's file, which is made the first time."""
    if not (file := folder / "yolo26n.xml").exists():
        from benchmarks.peers import yolo26n_int8
        from lssdet_edge.sar.synthetic import generate

        openvino.save_model(yolo26n_int8(generate(TILE, TILE)[0]), file, compress_to_fp16=False)
    return file


def compiled(folder, hint):
    return openvino.Core().compile_model(
        model_in(folder), "CPU", {"PERFORMANCE_HINT": hint, "INFERENCE_PRECISION_HINT": "f32"}
    )


def seconds_a_tile(folder, hint, count=60):
    queue, tile = openvino.AsyncInferQueue(compiled(folder, hint)), np.zeros((1, 3, TILE, TILE), np.float32)
    for number in range(-10, count):
        if not number:
            queue.wait_all()
            start = time.perf_counter()
        queue.start_async(tile, share_inputs=True)
    queue.wait_all()
    return (time.perf_counter() - start) / count


def run_sahi(folder, scene):
    """The network's weights are random, so it reports no box. SAHI is thereby spared all of its merging."""
    from PIL import Image
    from sahi.models.base import DetectionModel
    from sahi.predict import get_sliced_prediction

    class Yolo(DetectionModel):
        def load_model(self):
            self.model = compiled(folder, "LATENCY").create_infer_request()

        def perform_inference(self, image):
            self._original_predictions = self.model.infer(image.transpose(2, 0, 1)[None].astype(np.float32) / 255)

        def _create_object_prediction_list_from_original_predictions(self, shift_amount_list, full_shape_list):
            self._object_prediction_list_per_image = [[]]

    Image.MAX_IMAGE_PIXELS = None
    get_sliced_prediction(str(scene), Yolo(device="cpu"), TILE, TILE, OVERLAP, OVERLAP, False, verbose=0)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        run_sahi(*map(Path, sys.argv[1:]))
    else:
        print(min(seconds_a_tile(Path(sys.argv[1]), hint) for hint in ("LATENCY", "THROUGHPUT")))
