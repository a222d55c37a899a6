#include "kernels/user/config_space.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/user/spelling.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::user {
namespace {

constexpr int kMaxParameters = 128;
constexpr int kMaxValues = 10'000;
constexpr int kMaxConditions = 1'000;
constexpr int kMaxSizes = 128;
constexpr size_t kMaxWordBytes = 64;

absl::Status CheckNames(const std::vector<std::string>& names) {
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (!IsMadeOf(name, "_", kMaxWordBytes) || absl::ascii_isdigit(name[0])) {
      return InvalidArgument(Quoted(name), " is not a name of up to ", kMaxWordBytes,
                             " letters, digits and underscores");
    }
    if (!seen.insert(absl::AsciiStrToLower(name)).second) {
      return InvalidArgument("two parameters or sizes are named ", Quoted(name), ", in any case");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ConfigSpace> ConfigSpace::Of(const Kernel& kernel) {
  if (kernel.parameters_size() > kMaxParameters || kernel.sizes_size() > kMaxSizes ||
      kernel.conditions_size() > kMaxConditions) {
    return InvalidArgument("a kernel can have ", kMaxParameters, " parameters, ", kMaxSizes,
                           " sizes and ", WithCommas(kMaxConditions), " conditions");
  }
  ConfigSpace space;
  for (const Parameter& parameter : kernel.parameters()) {
    HONE_RETURN_IF_ERROR(
        WithContext(space.AddAxis(parameter), "parameter " + Quoted(parameter.name())));
  }
  for (const Size& size : kernel.sizes()) space.scope_.Add(size.name(), Value(size.value()));
  HONE_RETURN_IF_ERROR(CheckNames(space.scope_.names));
  for (const std::string& text : kernel.conditions()) {
    HONE_RETURN_IF_ERROR(WithContext(space.AddCondition(text), "a condition"));
  }
  if (!kernel.is_for_cpu())
    HONE_RETURN_IF_ERROR(WithContext(space.AddLaunch(kernel), "the launch"));
  return space;
}

absl::Status ConfigSpace::AddAxis(const Parameter& parameter) {
  // A value is one line of a macro, and part of a config's text.
  constexpr absl::string_view kMarks = "_.+-*:<>() ";
  if (parameter.values().empty() || parameter.values_size() > kMaxValues) {
    return InvalidArgument("it must have from 1 to ", WithCommas(kMaxValues), " values");
  }
  Axis& axis = axes_.emplace_back();
  std::set<std::string> seen;
  for (const std::string& text : parameter.values()) {
    if (!IsMadeOf(text, kMarks, kMaxWordBytes) || absl::StripAsciiWhitespace(text) != text) {
      return InvalidArgument(Quoted(text), " is not a number, or a word of up to ", kMaxWordBytes,
                             " letters, digits and ", Quoted(kMarks));
    }
    if (!seen.insert(absl::AsciiStrToLower(text)).second) {
      return InvalidArgument("it has ", Quoted(text), " twice, in any case");
    }
    axis.texts.push_back(text);
    axis.values.push_back(parameter.are_words() ? Value(text) : Value::Read(text));
  }
  scope_.Add(parameter.name(), Value());
  return absl::OkStatus();
}

absl::Status ConfigSpace::AddCondition(absl::string_view text) {
  HONE_ASSIGN_OR_RETURN(Expression expression, Expression::Parse(text, scope_.names));
  std::vector<size_t> parameters = expression.reads();
  std::erase_if(parameters, [this](size_t slot) { return slot >= axes_.size(); });
  conditions_.push_back({std::move(expression), std::move(parameters)});
  return absl::OkStatus();
}

absl::Status ConfigSpace::AddLaunch(const Kernel& kernel) {
  if (kernel.blocks_size() != 3 || kernel.threads_size() != 3) {
    return InvalidArgument("blocks and threads need an expression each for x, y and z");
  }
  constexpr int64_t kLimits[] = {0x7fffffff, 65'535, 65'535, 1024, 1024, 64, 1 << 20};
  std::vector<std::string> texts(kernel.blocks().begin(), kernel.blocks().end());
  texts.insert(texts.end(), kernel.threads().begin(), kernel.threads().end());
  texts.push_back(kernel.shared_bytes().empty() ? "0" : kernel.shared_bytes());
  for (size_t i = 0; i < texts.size(); ++i) {
    // By itself first, so that an error quotes the user's text alone.
    HONE_RETURN_IF_ERROR(Expression::Parse(texts[i], scope_.names).status());
    texts[i] = absl::StrCat("int(", texts[i], ")");
    HONE_ASSIGN_OR_RETURN(Expression expression, Expression::Parse(texts[i], scope_.names));
    launch_.push_back(std::move(expression));
    const int min = i + 1 == texts.size() ? 0 : 1;
    HONE_RETURN_IF_ERROR(AddCondition(absl::StrCat(min, " <= ", texts[i], " <= ", kLimits[i])));
  }
  return AddCondition(absl::StrFormat("%s * %s * %s <= 1024", texts[3], texts[4], texts[5]));
}

std::vector<Value> ConfigSpace::ValuesAt(const Point& point) const {
  std::vector<Value> values = scope_.values;
  for (size_t i = 0; i < axes_.size(); ++i) values[i] = axes_[i].values[point[i]];
  return values;
}

const ConfigSpace::Condition* ConfigSpace::FirstUnmet(const Point& point) const {
  const std::vector<Value> values = ValuesAt(point);
  for (const Condition& condition : conditions_) {
    if (!condition.expression.Holds(values).value_or(false)) return &condition;
  }
  return nullptr;
}

// The nearest first. Of a long list, only those at distances that double.
std::vector<int> ConfigSpace::Alternatives(size_t parameter, int position) const {
  constexpr int kNear = 8;
  const auto size = static_cast<int>(axes_[parameter].values.size());
  std::vector<int> positions;
  for (int distance = 1; distance < size; distance += distance < kNear ? 1 : distance) {
    if (position - distance >= 0) positions.push_back(position - distance);
    if (position + distance < size) positions.push_back(position + distance);
  }
  return positions;
}

std::vector<ConfigSpace::Point> ConfigSpace::Neighbours(const Point& point) const {
  std::set<Point> found;
  for (size_t changed = 0; changed < axes_.size(); ++changed) {
    for (const int position : Alternatives(changed, point[changed])) {
      Point moved = point;
      moved[changed] = position;
      const Condition* unmet = FirstUnmet(moved);
      if (unmet == nullptr) {
        found.insert(std::move(moved));
        continue;
      }
      for (const size_t other : unmet->parameters) {
        if (other == changed) continue;
        Point mended = moved;
        const auto mends = [&](int alternative) {
          mended[other] = alternative;
          return FirstUnmet(mended) == nullptr;
        };
        if (std::ranges::any_of(Alternatives(other, point[other]), mends)) found.insert(mended);
      }
    }
  }
  return {found.begin(), found.end()};
}

absl::StatusOr<ConfigSpace::Point> ConfigSpace::PointOf(const Config& config) const {
  if (config.family != kFamily) {
    return InvalidArgument("a config of a user's kernel starts with \"", kFamily, ":\", not ",
                           Quoted(config.family));
  }
  const auto position_of = [](std::span<const std::string> words, absl::string_view word) {
    const auto is_it = [word](const std::string& each) {
      return absl::EqualsIgnoreCase(each, word);
    };
    return static_cast<size_t>(std::ranges::find_if(words, is_it) - words.begin());
  };
  const std::span<const std::string> names(scope_.names.data(), axes_.size());
  Point point(axes_.size(), -1);
  for (const auto& [name, text] : config.knobs) {
    const size_t parameter = position_of(names, name);
    if (parameter == names.size()) {
      return InvalidArgument("there is no parameter ", Quoted(name), "; there are ",
                             absl::StrJoin(names, ", "));
    }
    const size_t position = position_of(axes_[parameter].texts, text);
    if (position == axes_[parameter].texts.size()) {
      return InvalidArgument(Quoted(text), " is not among the values of ", names[parameter]);
    }
    point[parameter] = static_cast<int>(position);
  }
  for (size_t i = 0; i < point.size(); ++i) {
    if (point[i] < 0 && axes_[i].values.size() > 1)
      return InvalidArgument(names[i], " needs a value");
    point[i] = std::max(point[i], 0);
  }
  if (const Condition* unmet = FirstUnmet(point)) {
    HONE_RETURN_IF_ERROR(unmet->expression.Evaluate(ValuesAt(point)).status());
    return InvalidArgument("it does not meet the condition ", Quoted(unmet->expression.text()));
  }
  return point;
}

absl::StatusOr<ConfigSpace::Point> ConfigSpace::PointOf(const std::string& text) const {
  HONE_ASSIGN_OR_RETURN(const Config config, ParseConfig(text));
  return PointOf(config);
}

Config ConfigSpace::ConfigOf(const Point& point) const {
  Config config = {.family = kFamily};
  for (size_t i = 0; i < axes_.size(); ++i) {
    config.knobs.emplace_back(scope_.names[i], axes_[i].texts[point[i]]);
  }
  return config;
}

absl::StatusOr<Launch> ConfigSpace::LaunchOf(const Point& point) const {
  const std::vector<Value> values = ValuesAt(point);
  Launch launch;
  for (size_t i = 0; i < launch_.size(); ++i) {
    int64_t& number = i < 3   ? launch.blocks[i]
                      : i < 6 ? launch.threads[i - 3]
                              : launch.shared_bytes;
    HONE_ASSIGN_OR_RETURN(number, launch_[i].EvaluateInteger(values));
  }
  return launch;
}

}  // namespace hone::user
