#include "server/daemon/settings_file.h"

#include <toml++/toml.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "support/text.h"

namespace hone {
namespace {

[[noreturn]] void Refuse(const toml::source_region& where, absl::string_view cause) {
  throw CLI::ConfigError(absl::StrCat("--settings: line ", where.begin.line, ": ", cause));
}

std::string TextOf(const toml::node& node) {
  if (node.is_string()) return **node.as_string();
  if (node.is_integer()) return absl::StrCat(**node.as_integer());
  if (node.is_boolean()) return **node.as_boolean() ? "true" : "false";
  Refuse(node.source(), "write a quoted text, a whole number, true or false, or a list of those");
}

// CLI11's own reader takes only a part of TOML, and cuts a quoted path at its first #.
class TomlReader final : public CLI::ConfigTOML {
 public:
  explicit TomlReader(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    try {
      std::vector<CLI::ConfigItem> read;
      const toml::table table = toml::parse(std::string(std::istreambuf_iterator(input), {}));
      for (const auto& [key, node] : table) read.push_back(ItemOf(key, node));
      return read;
    } catch (const toml::parse_error& error) {
      Refuse(error.source(), error.what());
    }
  }

 private:
  CLI::ConfigItem ItemOf(const toml::key& key, const toml::node& node) const {
    CLI::ConfigItem item = {.name = absl::StrReplaceAll(key.data(), {{"_", "-"}})};
    if (app_.get_option_no_throw("--" + item.name) == nullptr)
      Refuse(key.source(), "there is no setting " + Quoted(item.name));
    if (const toml::array* list = node.as_array()) {
      for (const toml::node& each : *list) item.inputs.push_back(TextOf(each));
    } else {
      item.inputs = {TextOf(node)};
    }
    return item;
  }

  const CLI::App& app_;
};

}  // namespace

void AddSettingsFile(CLI::App& app) {
  app.set_config("--settings", "", "Read these flags from a TOML file")->type_name("FILE");
  app.config_formatter(std::make_shared<TomlReader>(app));
  app.allow_config_extras(CLI::config_extras_mode::error);
}

}  // namespace hone
