#include "tests/rig/random_epilogue.h"

#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "kernels/epilogue/spelling.h"

namespace hone::test {
namespace {

class Writer {
 public:
  Writer(unsigned seed, bool may_have_partners) : random_(seed) {
    const std::vector<std::vector<std::string>> pairings = {
        {""}, {""}, {".lo", ".hi"}, {".even", ".odd"}};
    parts_ = pairings[Below(pairings.size())];
    if (may_have_partners && parts_.size() == 1 && Below(2) == 0)
      partner_ = Any({"^8", "^16", "^32", "^64"});
  }

  std::string Text() {
    const std::string first = Expression(1);
    const std::string second = Expression(1);
    lines_.push_back(absl::StrCat("z = acc", parts_.front(), " / 8 + ", first, " * acc",
                                  parts_.back(), partner_.empty() ? "" : "[n" + partner_ + "]",
                                  " + ", second));
    values_.emplace_back("z");
    for (int count = Below(4); count > 0; --count) AddOutput();
    std::string type = Below(2) == 0 ? Type() : "";
    // An f64 problem has that D anyway, and no other may.
    if (type == ": f64") type.clear();
    const std::string more = Expression(2);
    lines_.push_back(absl::StrCat("D", type, " = z + ", more));
    values_.emplace_back("D");
    if (Below(2) == 0) AddOutput();
    return absl::StrJoin(lines_, "; ");
  }

 private:
  int Below(size_t count) { return static_cast<int>(random_() % count); }
  std::string Any(const std::vector<std::string>& words) { return words[Below(words.size())]; }
  std::string Type() {
    return ": " + Any({"bf16", "f16", "f32", "f32", "e4m3", "e5m2", "s8", "s32", "f64"});
  }
  std::string NewName() { return absl::StrCat("x", ++tensors_); }

  std::string Input() {
    const std::string name = NewName();
    std::string indices =
        Any({"[]", "[b]", "[m]", "[b,m]", "[n]", "[b,n]", "[m,n]", "[m,n]", "[n,m]", "[n%24]",
             "[m,n%64]", "[m,n%5]", "[n%32,m]", "[m,k/2]", "[m,k/16]"});
    if (Below(3) == 0) lines_.push_back(name + indices + Type());
    if (indices.find('k') != std::string::npos) return "(sum(" + name + indices + ") / 64)";
    if (indices.find('m') == std::string::npos && indices.find('n') != std::string::npos &&
        Below(2) == 0) {
      indices.insert(indices.find('n') + 1, partner_);
    }
    const bool in_parts = indices.find('n') != std::string::npos && Below(3) == 0;
    return name + (in_parts ? Any(parts_) : "") + indices;
  }

  std::string Leaf() {
    const int kind = Below(8);
    if (kind < 3 && tensors_ < 8) return Input();
    if (kind == 3) return Any({"alpha", "beta", "0.5", "3", "(n / 64)", "(n % 7)"});
    return values_.empty() || kind == 4 ? "acc" + Any(parts_) : Any(values_);
  }

  // Arguments are tamed, since the reference lets anything pass after an overflow.
  std::string Expression(int depth) {
    if (depth == 0) return Leaf();
    const epilogue::Spelling& spelling = epilogue::Spellings()[Below(epilogue::Spellings().size())];
    std::vector<std::string> inputs;
    for (int i = 0; i < InputCount(spelling.op); ++i) inputs.push_back(Expression(depth - 1));
    if (spelling.op == epilogue::Op::kExp)
      inputs[0] = absl::Substitute("minimum($0, 3)", inputs[0]);
    if (spelling.op == epilogue::Op::kDivide ||
        (spelling.op >= epilogue::Op::kLog && spelling.op <= epilogue::Op::kRsqrt)) {
      inputs.back() = absl::Substitute("(abs($0) + 1)", inputs.back());
    }
    if (spelling.binding == epilogue::kAtom || inputs.size() == 1) {
      return absl::StrCat(spelling.text, "(", absl::StrJoin(inputs, ", "), ")");
    }
    return absl::StrCat("(", inputs[0], " ", spelling.text, " ", inputs[1], ")");
  }

  void AddOutput() {
    const std::string name = NewName();
    const std::string block = Any({"2", "4", "8", "32", "128"});
    const std::string indices = Any({"[m,n]", "[n,m]", "[]", "[m]", "[n]", "[n]",
                                     "[m,n/" + block + "]", "[n/" + block + ",m]"});
    const std::string type = Below(4) == 0 ? Type() : "";
    std::string value = Expression(1) + " + z";
    if (indices != "[m,n]" && indices != "[n,m]") {
      const std::string reducer = Any({"sum", "sum", "max", "min", "prod"});
      value = reducer == "prod" ? absl::Substitute("prod(1 + tanh($0) / 4096)", value)
                                : absl::Substitute("$0($1)", reducer, value);
    }
    lines_.push_back(absl::StrCat(name, indices, type, " = ", value));
    if (indices.find(',') != std::string::npos) values_.insert(values_.end(), 2, name);
  }

  std::mt19937 random_;
  std::vector<std::string> parts_;
  std::string partner_;  // Such as "^8". Empty for none.
  std::vector<std::string> lines_;
  std::vector<std::string> values_;  // Names that can be read.
  int tensors_ = 0;
};

}  // namespace

std::string RandomEpilogue(unsigned seed, bool may_have_partners) {
  return Writer(seed, may_have_partners).Text();
}

}  // namespace hone::test
