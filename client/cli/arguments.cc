#include "client/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/verbs/verbs.h"
#include "support/status.h"
#include "support/text.h"

namespace hone::cli {
namespace {

constexpr const char* kOverview = R"(Examples:
  hone --local tune 4096x4096x4096
  hone tune --workload model.csv --budget 2m
  hone tune --kernel stencil.json --size n=4096 --budget 1m
  hone --json lookup 16x6144x4096 --dtype f16

`hone VERB --help` describes a verb.
Exit status: 0 done, 1 failed, 2 bad input, 3 no match.)";

constexpr const char* kKernelGroup = "Your own kernel";

// Declares one verb and its options.
class Verb {
 public:
  Verb(CLI::App& app, Arguments& arguments, absl::Status (*run)(const Arguments&), const char* name,
       const char* help, const char* example)
      : command_(*app.add_subcommand(name, help)), arguments_(arguments) {
    command_.group("Verbs")->footer(absl::StrCat("Example:\n  hone ", name, example));
    command_.callback([&arguments, run] { arguments.verb = run; });
  }

  // Every value is taken as text, so that each kind of input is refused in one wording.
  template <typename Target>
  CLI::Option* Option(const char* name, const char* value_name, Target& target, const char* help) {
    return command_.add_option(name, target, help)->type_name(value_name)->allow_extra_args(false);
  }

  void Flag(const char* name, bool& target, const char* help) {
    command_.add_flag(name, target, help);
  }

  Verb& TakesProblem() {
    Option("MxNxK", "", arguments_.shape,
           "The shape: D[M,N] = A[M,K] * B[K,N]. M may be a range, such as 1..128");
    return TakesFields();
  }

  Verb& TakesFields() {
    for (const ProblemField& field : OptionalProblemFields()) {
      const auto set = [&value = arguments_.fields, &field](const std::string& text) {
        value[field.name] = text;
      };
      const std::string flag = absl::StrCat("--", absl::StrReplaceAll(field.name, {{"_", "-"}}));
      command_.add_option_function<std::string>(flag, set, field.help)
          ->type_name(field.value_name)
          ->group("Problem");
    }
    return *this;
  }

  Verb& TakesProblems() {
    Option("--workload", "FILE", arguments_.workload,
           "A list, trace or model, in place of MxNxK; problem flags override its values");
    return TakesModel().TakesProblem().TakesKernel();
  }

  Verb& TakesKernel() {
    Option("--kernel", "FILE", arguments_.kernel_file,
           "Its T1 description, or to read a stored one, its name from `hone list`")
        ->group(kKernelGroup);
    Option("--size", "NAME=N", arguments_.sizes, "A size that the file names; repeat it for more")
        ->delimiter(',')
        ->group(kKernelGroup);
    Option("--reference", "CONFIG", arguments_.reference,
           "The config whose outputs are right, as a=1,b=2 or default")
        ->group(kKernelGroup);
    Option("--atol", "X", arguments_.absolute_tolerance, "By how much an output may be off")
        ->group(kKernelGroup);
    Option("--rtol", "X", arguments_.relative_tolerance, "The same, as a share of its answer")
        ->group(kKernelGroup);
    return *this;
  }

  Verb& TakesModel() {
    Option("--tokens", "LIST", arguments_.tokens,
           "A model's token counts, such as 1,16,4096 or 1..8192 (default: 1..8192)");
    Option("--tp", "N", arguments_.tensor_parallel, "A model's ranks of tensor parallelism");
    Option("--ep", "N", arguments_.expert_parallel, "A model's ranks of expert parallelism");
    Option("--forms", "WHICH", arguments_.forms,
           "A model's products: layers (default), patch for those that hone.torch.patch runs, moe "
           "for whole layers of experts, or all with the joined and fused ones");
    Flag("--trust-remote-code", arguments_.trust_remote_code, "Run the code in a model's folder");
    return *this;
  }

  Verb& TakesDevice(const char* help = "An id, UUID or class (default: the first GPU, else cpu)") {
    Option("--device", "ID", arguments_.device, help);
    return *this;
  }

  void TakesFile(const char* help) { Option("FILE", "", arguments_.file, help)->required(); }

  Verb& TakesArch() {
    Option(
        "--arch", "ARCH", arguments_.arch,
        "Such as sm_90a or x86-64-v3; cpu is this host's (default: one that the family runs on)");
    return *this;
  }

  Verb& TakesConfig(const char* help) {
    Option("--config", "TEXT", arguments_.config, help);
    return *this;
  }

  Verb& TakesTiming(const char* space_help) {
    Option("--space", "TEXT", arguments_.spaces, space_help);
    Flag("--sustained", arguments_.sustained, "Time each kernel alone at the power cap");
    return *this;
  }

 private:
  CLI::App& command_;
  Arguments& arguments_;
};

void AddGlobalOptions(CLI::App& app, Arguments& arguments) {
  app.set_version_flag("--version", "hone " HONE_VERSION, "Print the version and exit");
  app.add_option("--server", arguments.server,
                 "HOST:PORT or unix:PATH (default: $HONE_SERVER, else this host's honed)")
      ->type_name("ADDRESS");
  app.add_flag("--local", arguments.local, "Run a private daemon for this command");
  app.add_option("--db", arguments.database, "The database for --local (default: that of honed)")
      ->type_name("FILE");
  app.add_flag("--json", arguments.json, "Print one JSON object on each line");
  const auto add_file = [&app](const char* flag, std::string& path, const char* help) {
    app.add_option(flag, path, help)->type_name("FILE")->group("Access");
  };
  CredentialFiles& files = arguments.credentials;
  add_file("--token-file", files.token,
           "Holds a token (default: $HONE_TOKEN_FILE, else $HONE_TOKEN)");
  add_file("--tls-ca", files.authorities, "Use TLS, and trust these certificates ($HONE_TLS_CA)");
  add_file("--tls-cert", files.certificate, "This client's certificate ($HONE_TLS_CERT)");
  add_file("--tls-key", files.key, "Its private key ($HONE_TLS_KEY)");
  app.add_flag(
         "--insecure", arguments.insecure,
         "Take kernels from another host, and send it the token, without TLS ($HONE_INSECURE)")
      ->group("Access");
}

void AddTuningVerbs(CLI::App& app, Arguments& arguments) {
  Verb(app, arguments, Devices, "devices", "List the devices that the daemon and its fleet tune on",
       "")
      .Flag("--own", arguments.own, "Leave out the fleet's, and do not ask its broker");

  Verb tune(app, arguments, Tune, "tune", "Find, verify and store the fastest kernel",
            " 4096x4096x4096 --dtype f16 --budget 10s");
  tune.TakesProblems().TakesDevice();
  tune.Option("--budget", "TIME", arguments.budget,
              "For the whole command, such as 30s or 5m (default: up to 5s for each problem, 1m "
              "for a kernel)");
  tune.Option("--trials", "N", arguments.trials, "Stop each problem after this many trials");
  tune.Option("--families", "A,B", arguments.families, "Search only these")->delimiter(',');
  tune.TakesTiming("Search only this, such as sm90:tile=128x128x64/128x256x64,stages=3..6");
  tune.Option("--seed", "N", arguments.seed, "Seeds the search of a kernel (default: 0)")
      ->group(kKernelGroup);
  tune.Flag("--exhaustive", arguments.exhaustive, "Try every candidate");
  tune.Flag("--force", arguments.force, "Tune again although a fresh choice exists");
  tune.Flag("--stale", arguments.stale, "In place of a problem: all whose choices are outdated");

  Verb lookup(app, arguments, Lookup, "lookup", "Show the stored choice; never waits for tuning",
              " 4000x4096x4096 --dtype f16");
  lookup.TakesProblems().TakesDevice();
  lookup.Flag("--tune-on-miss", arguments.tune_on_miss,
              "Queue a background job for each problem that was not tuned");
  lookup.Option("--bundle", "FILE", arguments.bundle, "Look in this file, with no daemon");

  Verb bench(app, arguments, Bench, "bench", "Verify and time configs beside the baseline",
             " 4096x4096x4096 --space sm90:tile=128x256x64,stages=2..4");
  bench.TakesProblems().TakesDevice();
  bench.Option("--config", "TEXT", arguments.configs,
               "A config; repeat it for more (default: the stored choice, else the best estimate)");
  bench.TakesTiming("Time every legal config of this space");

  Verb trials(app, arguments, Trials, "trials", "List a problem's trials, the fastest first",
              " 4096x4096x4096 --csv");
  trials.TakesProblem().TakesKernel().TakesDevice();
  trials.Flag("--csv", arguments.csv, "Print CSV");
  trials.Flag("--t4", arguments.t4, "Print the JSON that other auto-tuners exchange results in");
}

void AddKernelVerbs(CLI::App& app, Arguments& arguments) {
  Verb(app, arguments, Knobs, "knobs", "List each family's knobs and their values",
       " 4096x4096x4096 --arch sm_90a")
      .TakesProblem()
      .TakesArch();

  Verb(app, arguments, Presets, "presets", "List the epilogues that have names", "");

  constexpr const char* kConfigHelp = "Knobs left out are inferred (default: the best estimate)";
  Verb(app, arguments, Explain, "explain", "Show what follows from a config, or the rule it breaks",
       " 4096x4096x4096 --config sm90:tile=128x256x64,stages=4")
      .TakesProblem()
      .TakesConfig(kConfigHelp)
      .TakesArch();

  Verb compile(app, arguments, Compile, "compile", "Write a config's source, PTX or binary",
               " 4096x4096x4096 --arch sm_90a --emit ptx -o gemm.ptx");
  compile.TakesProblem().TakesConfig(kConfigHelp).TakesArch();
  compile.Option("--emit", "FORM", arguments.emit,
                 "source, ptx or cubin (default), which for a CPU is a shared object");
  compile.Option("-o,--output", "FILE", arguments.output, "Where to write it")->required();

  Verb run(app, arguments, Run, "run", "Launch a kernel once in this process, as for ncu",
           " 4096x4096x4096 --inputs tensors --outputs tensors");
  run.TakesProblem().TakesDevice();
  run.TakesConfig("Compile this config, with no daemon (default: the stored choice)");
  run.Option("--inputs", "DIR", arguments.inputs,
             "Read A.bin, B.bin and each other input here (default: random)");
  run.Option("--outputs", "DIR", arguments.outputs, "Write D.bin and each other output here");
  run.Option("--alpha", "X", arguments.alpha, "The epilogue's alpha (default: 1)");
  run.Option("--beta", "X", arguments.beta, "The epilogue's beta (default: 0)");
}

void AddWorkloadVerbs(CLI::App& app, Arguments& arguments) {
  Verb workload(app, arguments, PrintWorkload, "workload",
                "Print the problems in a list, trace or model",
                " config.json --tokens 1,16,4096 --tp 2");
  workload
      .Option("FILE", "", arguments.workload,
              "A file of any format, or a model's folder or cached name")
      ->required();
  workload.TakesModel().TakesFields();

  Verb report(app, arguments, Report, "report", "Write an HTML page on choices and their trials",
              " --workload config.json -o report.html");
  report.Option("--workload", "FILE", arguments.workload, "Only its problems (default: all)");
  report.TakesKernel().TakesModel().TakesFields().TakesDevice();
  report.Option("-o,--output", "FILE", arguments.output, "Where to write it")->required();
}

void AddBundleVerbs(CLI::App& app, Arguments& arguments) {
  Verb pin(app, arguments, Pin, "pin", "Hold a choice against retuning and imports",
           " 4096x4096x4096");
  pin.TakesProblems().TakesDevice().Flag("--release", arguments.release, "Let it go again");
  Verb(app, arguments, Revoke, "revoke", "Drop a choice, and serve the one before it",
       " 4096x4096x4096")
      .TakesProblem()
      .TakesKernel()
      .TakesDevice();
  Verb exporter(app, arguments, Export, "export", "Write choices and their kernels to one file",
                " llama.hone --workload config.json");
  exporter.TakesFile("Where to write the bundle");
  exporter.Option("--workload", "FILE", arguments.workload, "Only its choices (default: all)");
  exporter.TakesKernel().TakesModel().TakesFields().TakesDevice(
      "Only those for this device's class");
  Verb(app, arguments, Import, "import", "Verify a bundle's kernels here, and serve its choices",
       " llama.hone")
      .TakesFile("From `hone export`");
}

void AddDaemonVerbs(CLI::App& app, Arguments& arguments) {
  Verb(app, arguments, List, "list", "List the stored choices", " --device 0")
      .TakesDevice("Only those for this device's class");
  Verb(app, arguments, Jobs, "jobs", "List unfinished and recent jobs", "");
  Verb(app, arguments, Cancel, "cancel", "Cancel a job; its trials are kept", " 12")
      .Option("JOB", "", arguments.job, "An id from `hone jobs`")
      ->required();
  Verb(app, arguments, Backup, "backup", "Copy the daemon's store to a file, while it runs",
       " hone-backup.db")
      .TakesFile("Where to write it");
  Verb(app, arguments, Restore, "restore", "Serve a backup's choices; nothing is removed",
       " hone-backup.db")
      .TakesFile("From `hone backup`");
  Verb(app, arguments, Check, "check", "Check the store for damage", "");
  Verb(app, arguments, Doctor, "doctor", "Check the driver, compilers, libraries, daemon and store",
       "");
}

absl::Status NoVerb(CLI::App& app) {
  const auto add_name = [](std::string* out, CLI::App* verb) { out->append(verb->get_name()); };
  const std::vector<std::string> rest = app.remaining();
  return InvalidArgument(rest.empty() ? "no verb" : "unknown verb " + Quoted(rest.front()),
                         "; use one of ", absl::StrJoin(app.get_subcommands({}), ", ", add_name));
}

absl::Status Misuse(const CLI::App& app, absl::string_view cause) {
  const std::vector<CLI::App*> verbs = app.get_subcommands();
  return InvalidArgument(cause, "; see `hone ", verbs.empty() ? "" : verbs[0]->get_name() + " ",
                         "--help`");
}

}  // namespace

absl::StatusOr<Arguments> ParseArguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app(
      "Finds the fastest correct config of a GEMM or of your own kernel, and remembers it.",
      "hone");
  app.fallthrough()->require_subcommand(0, 1)->footer(kOverview);
  app.get_formatter()->column_width(22);
  app.get_formatter()->label("SUBCOMMAND", "VERB");
  AddGlobalOptions(app, arguments);
  AddTuningVerbs(app, arguments);
  AddKernelVerbs(app, arguments);
  AddWorkloadVerbs(app, arguments);
  AddBundleVerbs(app, arguments);
  AddDaemonVerbs(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Arguments();
  } catch (const CLI::ExtrasError&) {
    if (app.get_subcommands().empty()) return NoVerb(app);
    return Misuse(app, "unexpected " + Quoted(absl::StrJoin(app.remaining(true), " ")));
  } catch (const CLI::ParseError& error) {
    return Misuse(app, error.what());
  }
  if (arguments.verb == nullptr) return NoVerb(app);
  if (arguments.local && arguments.server)
    return InvalidArgument("give either --local or --server");
  if (!arguments.local && !arguments.database.empty()) {
    return InvalidArgument("--db needs --local: a running honed has its own database");
  }
  return arguments;
}

}  // namespace hone::cli
