// Finds the ships in one image of up to a tile, with nothing of lssdet-edge but an exported file.
//
//   detect model.onnx image.pgm
//
// It prints a line for each ship: x1, y1, x2, y2, score and the class's place in the metadata's `names`.
#include <onnxruntime_cxx_api.h>

#include <cstdint>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

struct Detection {
  float x1, y1, x2, y2, score, label;
};

// Reads a binary 8-bit PGM into the top left of a black tile. Use your own image library here.
std::vector<uint8_t> read_tile(const std::string& path, int64_t tile) {
  std::ifstream file(path, std::ios::binary);
  std::string signature;
  int64_t width = 0, height = 0, white = 0;
  file >> signature >> width >> height >> white;
  file.ignore();
  if (signature != "P5" || white != 255 || width < 1 || width > tile || height > tile) {
    throw std::runtime_error(path + ": not an 8-bit PGM of up to " + std::to_string(tile) + " pixels a side");
  }
  std::vector<uint8_t> pixels(tile * tile);
  for (int64_t y = 0; y < height; ++y) file.read(reinterpret_cast<char*>(&pixels[y * tile]), width);
  if (!file) throw std::runtime_error(path + ": cut off");
  return pixels;
}

std::string metadata(const Ort::Session& session, const char* key) {
  Ort::AllocatorWithDefaultOptions allocator;
  const auto value = session.GetModelMetadata().LookupCustomMetadataMapAllocated(key, allocator);
  if (!value) throw std::runtime_error(std::string("the model's metadata has no ") + key);
  return value.get();
}

void detect(const char* model_path, const char* image_path) {
  Ort::Env environment;
  environment.DisableTelemetryEvents();
  Ort::Session session(environment, model_path, Ort::SessionOptions());
  const int64_t tile = std::stoi(metadata(session, "tile"));
  const float threshold = std::stof(metadata(session, "threshold"));

  std::vector<uint8_t> pixels = read_tile(image_path, tile);
  const int64_t shape[] = {1, 1, tile, tile};
  const auto on_cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto tiles = Ort::Value::CreateTensor(on_cpu, pixels.data(), pixels.size(), shape, 4);
  const char *input = "tiles", *output = "detections";
  const auto results = session.Run(Ort::RunOptions(), &input, &tiles, 1, &output, 1);

  // The rows are best first, so the ships end at the first score under the threshold.
  const auto* rows = static_cast<const Detection*>(results[0].GetTensorRawData());
  const int64_t row_count = results[0].GetTensorTypeAndShapeInfo().GetShape()[1];
  if (rows[row_count - 1].score >= threshold) {
    throw std::runtime_error("every row is a ship, so there may be more: export with a larger --max-detections");
  }
  for (const Detection* ship = rows; ship->score >= threshold; ++ship) {
    std::printf("%.2f %.2f %.2f %.2f %.3f %d\n", ship->x1, ship->y1, ship->x2, ship->y2, ship->score, int(ship->label));
  }
}

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::runtime_error("usage: detect model.onnx image.pgm");
    detect(arguments[1], arguments[2]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
