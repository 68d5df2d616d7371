griffin_add_library(models NO_HOPPER_CODE
  SOURCES checkpoint.cpp config.cpp convert.cpp decoder.cpp file.cpp json.cpp model.cpp
          parameter.cpp safetensors.cpp sampling.cpp transformer.cpp weights.cpp
  CUDA_SOURCES cuda/choose.cu cuda/decoder.cpp
  LINK griffin::nn $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
