// Classify binary PPM pictures with ONNX Runtime alone: classify MODEL.onnx IMAGE.ppm...
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include <onnxruntime_cxx_api.h>

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: classify MODEL.onnx IMAGE.ppm...");
  Ort::Env environment;
  environment.DisableTelemetryEvents();
  Ort::Session session(environment, std::filesystem::path(argv[1]).c_str(), Ort::SessionOptions());
  auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const char *input = "image", *output = "probabilities";

  for (int i = 2; i < argc; ++i) {
    std::ifstream file(argv[i], std::ios::binary);
    std::string kind;
    int64_t width = 0, height = 0, white = 0;
    (file >> kind >> width >> height >> white).get();
    std::vector<uint8_t> rgb(height * width * 3);
    file.read(reinterpret_cast<char*>(rgb.data()), rgb.size());
    if (!file || kind != "P6" || white != 255) throw std::runtime_error(argv[i] + std::string(" is no 8-bit PPM"));

    int64_t shape[] = {1, height, width, 3};
    auto image = Ort::Value::CreateTensor<uint8_t>(memory, rgb.data(), rgb.size(), shape, 4);
    auto results = session.Run(Ort::RunOptions(), &input, &image, 1, &output, 1);
    const float* first = results[0].GetTensorData<float>();
    const float* best = std::max_element(first, first + results[0].GetTensorTypeAndShapeInfo().GetElementCount());
    std::cout << argv[i] << '\t' << best - first << '\t' << *best << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
