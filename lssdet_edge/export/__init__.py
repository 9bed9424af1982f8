"""From a trained network to checked ONNX graphs, bundles and TensorRT engines."""
