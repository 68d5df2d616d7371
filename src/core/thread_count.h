#pragma once

namespace griffin::core {

/// What `set_num_threads` does, for the calling thread alone.
void set_own_num_threads(int count);

}  // namespace griffin::core
