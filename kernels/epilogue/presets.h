// Named epilogue texts.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hone::epilogue {

struct Preset {
  absl::string_view name;
  absl::string_view text;
  // The CUBLASLT_EPILOGUE_ that it stands for, if any.
  absl::string_view cublaslt = "";
};

std::span<const Preset> Presets();

// If `text` is one word, the text of the preset that it must name. Else `text` itself.
absl::StatusOr<absl::string_view> ExpandPreset(absl::string_view text);

}  // namespace hone::epilogue
