// Continues a prompt of token ids with the model in a Hugging Face folder, on the best device.
#include <griffin/models.h>

#include <cstdio>
#include <exception>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  namespace models = griffin::models;

  if (argc < 3) {
    std::fputs("Usage: generate FOLDER TOKEN...\n", stderr);
    return 2;
  }
  std::vector<models::Token> prompt;
  for (int i = 2; i < argc; ++i) prompt.push_back(std::stoi(argv[i]));

  models::Model model(argv[1], {.device = griffin::Device::best()});
  for (const models::Token token : model.generate(prompt, {.max_new_tokens = 20})) {
    std::printf("%d ", token);
  }
  std::printf("\n");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
