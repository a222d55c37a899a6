#pragma once

#include <CLI/CLI.hpp>

namespace hone {

// Adds --settings, whose file gives the app's other flags.
void AddSettingsFile(CLI::App& app);

}  // namespace hone
