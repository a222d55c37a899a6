#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "client/cli/inputs.h"
#include "client/cli/local_worker.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output_file.h"
#include "client/cli/output/table.h"
#include "client/cli/verbs/verbs.h"
#include "kernels/epilogue/describe.h"
#include "kernels/epilogue/presets.h"
#include "kernels/families/common/knob_values.h"
#include "kernels/families/registry.h"
#include "kernels/runtime/drivers/host_cpu.h"
#include "kernels/runtime/plan/call.h"
#include "support/files.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

// The one that --arch names, else the usual GPUs and this host's CPU.
absl::StatusOr<std::vector<Target>> TargetsOf(const std::string& arch) {
  const Target host{.arch = HostArch(), .cores = HostCores(), .l2_bytes = HostL2Bytes()};
  if (arch.empty()) return std::vector{*TypicalTarget("sm_90a"), host, *TypicalTarget("sm_100a")};
  if (arch == "cpu" || arch == host.arch) return std::vector{host};
  HONE_ASSIGN_OR_RETURN(const Target named, TypicalTarget(arch));
  return std::vector{named};
}

// The first that the family runs on, else the first.
const Target& TargetFor(const Family& family, const std::vector<Target>& targets) {
  const auto found =
      std::ranges::find_if(targets, [&](const Target& target) { return family.RunsOn(target); });
  return found == targets.end() ? targets.front() : *found;
}

// A complete config with all that its family's methods take.
struct Subject {
  Problem problem;
  Target target;
  const Family* family = nullptr;
  Config config;
};

absl::StatusOr<Subject> SubjectOf(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemOf(arguments));
  HONE_ASSIGN_OR_RETURN(const std::vector<Target> targets, TargetsOf(arguments.arch));
  HONE_ASSIGN_OR_RETURN(const Config given, arguments.config
                                                ? ParseConfig(*arguments.config)
                                                : BestEstimate(problem, targets.front()));
  HONE_ASSIGN_OR_RETURN(const Family* family, FindFamily(given.family));
  const Target& target = TargetFor(*family, targets);
  HONE_ASSIGN_OR_RETURN(const Config complete, Complete(problem, target, given));
  return Subject{problem, target, family, complete};
}

std::string KnobsJson(const Family& family, const Problem& problem, const Target& target) {
  JsonValue knobs = JsonValue::array();
  for (const Knob& knob : family.Knobs(problem, target)) {
    knobs.push_back({{"name", knob.name}, {"help", knob.help}, {"values", knob.values}});
  }
  return JsonLine(
      {{"family", std::string(family.name())}, {"arch", target.arch}, {"knobs", knobs}});
}

std::string KnobsText(const Family& family, const Problem& problem, const Target& target) {
  Table table({{"knob"}, {"meaning"}, {"values"}});
  for (const Knob& knob : family.Knobs(problem, target)) {
    table.AddRow({knob.name, knob.help, DescribeValues(knob.values)});
  }
  const std::vector<Estimate> seeds = RankedSeeds(family, problem, target);
  return absl::StrCat(family.name(), " on ", target.arch, "\n", table.ToString(),
                      seeds.empty() ? "" : "Best estimate: " + ToString(seeds[0].config) + "\n");
}

std::string ExplainEpilogue(const Problem& problem) {
  if (OperandsOf(problem).size() == kOperandD + 1 && problem.epilogue->is_plain()) return "";
  std::string text =
      (problem.epilogue->is_plain() ? "" : Describe(*problem.epilogue)) + "Tensors\n";
  for (const auto& [name, matrix, batch, align_bytes, is_output, is_tiled] : OperandsOf(problem)) {
    absl::StrAppendFormat(&text, "  %-15s %s: %d x %d x %d of %s", name,
                          is_output ? "output" : "input", batch, matrix.rows, matrix.columns,
                          Name(matrix.type));
    if (ValuesInElement(matrix.type) == 2) text += " pairs";
    if (is_tiled) {
      text += ", tiled: a row for each 128 lines";
    } else if (matrix.outer() > 1) {
      absl::StrAppend(&text, matrix.column_major ? ", columns " : ", rows ", matrix.leading,
                      " apart");
    }
    text += "\n";
  }
  return text;
}

absl::StatusOr<worker::CompileReply> Emit(const Subject& subject, const std::string& form) {
  if (!form.empty() && form != "source" && form != "ptx" && form != "cubin") {
    return InvalidArgument("emit: unknown form ", Quoted(form), "; use source, ptx or cubin");
  }
  const std::string source =
      subject.family->Source(subject.problem, subject.target, subject.config);
  if (source.empty()) {
    return InvalidArgument("config: ", subject.config.family, " has nothing to compile");
  }
  if (form != "source") return CompileSource(source, subject.target.arch, form == "ptx");
  worker::CompileReply text;
  text.set_binary(source);
  return text;
}

}  // namespace

absl::Status Knobs(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Problem problem, ProblemOf(arguments));
  HONE_ASSIGN_OR_RETURN(const std::vector<Target> targets, TargetsOf(arguments.arch));
  absl::string_view gap;
  for (const Family* family : AllFamilies()) {
    const Target& target = TargetFor(*family, targets);
    if (!family->RunsOn(target)) continue;
    const absl::Status accepted = CheckFamily(*family, problem, target);
    if (!arguments.json) {
      std::cout << std::exchange(gap, "\n")
                << (accepted.ok() ? KnobsText(*family, problem, target)
                                  : absl::StrCat(accepted.message(), "\n"));
    } else if (accepted.ok()) {
      std::cout << KnobsJson(*family, problem, target) << "\n";
    }
  }
  return absl::OkStatus();
}

absl::Status Presets(const Arguments& arguments) {
  Table table({{"preset"}, {"text"}, {"cuBLASLt's name"}});
  for (const auto& [name, text, cublaslt] : epilogue::Presets()) {
    table.AddRow({std::string(name), std::string(text), std::string(cublaslt)});
    if (!arguments.json) continue;
    std::cout << JsonLine({{"name", std::string(name)}, {"text", std::string(text)}}) << "\n";
  }
  if (!arguments.json) std::cout << table.ToString();
  return absl::OkStatus();
}

absl::Status Explain(const Arguments& arguments) {
  HONE_ASSIGN_OR_RETURN(const Subject subject, SubjectOf(arguments));
  const auto& [problem, target, family, config] = subject;
  const std::string explanation =
      ExplainEpilogue(problem) + family->Explain(problem, target, config);
  PrintEither(arguments.json,
              {{"problem", ValueOf(ToProto(problem))},
               {"arch", target.arch},
               {"config", ValueOf(ToProto(config))},
               {"explanation", explanation}},
              ToString(problem), " on ", target.arch, "\n", ToString(config), "\n\n",
              absl::StripTrailingAsciiWhitespace(explanation));
  return absl::OkStatus();
}

absl::Status Compile(const Arguments& arguments) {
  HONE_RETURN_IF_ERROR(CheckOutput(arguments));
  HONE_ASSIGN_OR_RETURN(const Subject subject, SubjectOf(arguments));
  HONE_ASSIGN_OR_RETURN(const worker::CompileReply built, Emit(subject, arguments.emit));
  HONE_RETURN_IF_ERROR(WriteFile(arguments.output, built.binary()));
  if (arguments.json) {
    std::cout << JsonLine({{"problem", ValueOf(ToProto(subject.problem))},
                           {"arch", subject.target.arch},
                           {"config", ValueOf(ToProto(subject.config))},
                           {"registers", built.registers()},
                           {"spill_bytes", built.spill_bytes()}})
              << "\n";
    return absl::OkStatus();
  }
  // On standard error, which keeps `-o /dev/stdout` clean.
  std::cerr << "Wrote " << ToString(subject.config) << " for " << subject.target.arch << " to "
            << arguments.output << "\n";
  if (built.registers() > 0) {
    std::cerr << absl::StrFormat("%d registers, %s spilled%s\n", built.registers(),
                                 Counted(built.spill_bytes(), "byte"),
                                 built.serialized() ? ", matrix instructions serialised" : "");
  }
  return absl::OkStatus();
}

}  // namespace hone::cli
