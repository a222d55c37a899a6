#pragma once

#include <filesystem>
#include <memory>

#include "client/lib/source.h"

namespace hone::client {

// The choices that a store holds now, for when no daemon serves it. The file is open only during a
// call, so a daemon may start and the process may fork. NOT_FOUND if there is no store of this
// version.
absl::StatusOr<std::unique_ptr<Source>> StoreSource(const std::filesystem::path& path);

}  // namespace hone::client
