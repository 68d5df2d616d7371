/// A model as llama.cpp's converter leaves it in a GGUF file.
#pragma once

#include <vector>

#include "griffin/models.h"
#include "models/arch/architecture.h"
#include "models/io/checkpoint.h"
#include "models/io/gguf.h"

namespace griffin::models {

/// Throws, naming it, at any key of the architecture that is in use and is not implemented.
Architecture describe_gguf(const Gguf& gguf, Checkpoint& checkpoint);

std::vector<Token> gguf_end_tokens(const Gguf& gguf);

}  // namespace griffin::models
