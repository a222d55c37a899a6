// hone._core, which hone/_core.pyi describes.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "client/lib/own_daemon.h"
#include "client/python/exit_gate.h"
#include "client/python/fused.h"
#include "client/python/kernel.h"
#include "client/python/layers.h"
#include "client/python/matmul.h"
#include "client/python/tune.h"
#include "client/user/t1.h"
#include "kernels/runtime/choice/ranges.h"
#include "kernels/user/kernel.h"
#include "support/status.h"

namespace hone::python {
namespace {

// All that `configure` replaces.
struct Session {
  Session(client::Options options, const client::Dispatcher::SharedLoader& loader)
      : dispatcher(std::move(options), loader) {}

  client::Dispatcher dispatcher;
  std::optional<Layers> layers;  // From the first call of one.
};

// It is never destroyed, since a CUDA graph may hold the loader's kernels until the process ends.
struct State {
  const client::Dispatcher::SharedLoader loader = std::make_shared<PerProcess<client::Loader>>();
  std::shared_ptr<Session> session;
  std::optional<Torch> torch;  // Once hone.torch has been imported.
  nb::object watcher;          // If valid, it is told the problem of each `matmul`.
};

State& state = *new State;

// Another thread may configure a new session during the call. Notices come before its error.
template <typename Function>
auto WithSession(const Function& function) {
  const GatePass pass;
  const std::shared_ptr<Session> session = state.session;
  const auto tell = [&dispatcher = session->dispatcher] {
    if (!dispatcher.has_notices()) return;
    for (const std::string& notice : WithoutGil([&] { return dispatcher.TakeNotices(); }))
      Warn(notice);
  };
  decltype(function(*session)) result;
  try {
    result = function(*session);
  } catch (const std::exception&) {
    tell();
    throw;
  }
  tell();
  return result;
}

template <typename Function>
auto WithDispatcher(const Function& function) {
  return WithSession([&](Session& session) { return function(session.dispatcher); });
}

template <typename Function>
auto WithLayers(const Function& function) {
  return WithSession([&](Session& session) {
    if (!session.layers) session.layers.emplace(session.dispatcher, state.torch.value());
    return function(*session.layers);
  });
}

template <typename T>
void ReadField(nb::handle problem, const char* name, T& value) {
  if (nb::try_cast(problem.attr(name), value)) return;
  throw nb::value_error(
      absl::StrCat(name, ": ", nb::repr(problem.attr(name)).c_str(), " is not ",
                   std::is_integral_v<T> ? "a whole number up to 2147483647" : "a string")
          .c_str());
}

int DeviceFrom(nb::handle device) {
  if (device.is_none()) {
    static const bool kHasGpu = client::LocalDevice::Of(0).ok();
    return kHasGpu ? 0 : client::kCpu;
  }
  if (device.equal(nb::str("cpu"))) return client::kCpu;
  if (int ordinal = 0; nb::try_cast(device, ordinal) && ordinal >= 0) return ordinal;
  throw nb::value_error(
      absl::StrCat("device: ", nb::repr(device).c_str(), " is neither a GPU's number nor 'cpu'")
          .c_str());
}

// The text is borrowed from the hone.Problem.
client::Problem ProblemFrom(nb::handle object) {
  client::Problem problem;
  client::ForEachField(
      [&](const char* name, auto member) { ReadField(object, name, problem.*member); });
  problem.device = DeviceFrom(object.attr("device"));
  return problem;
}

nb::dict FieldsOf(const client::Problem& p) {
  nb::dict fields;
  client::ForEachField([&](const char* name, auto member) {
    const auto& value = p.*member;
    if constexpr (std::is_integral_v<std::decay_t<decltype(value)>>) {
      fields[name] = value;
    } else {
      fields[name] = nb::str(value.empty() ? "" : value.data(), value.size());
    }
  });
  fields["device"] = p.device == client::kCpu ? nb::cast("cpu") : nb::cast(p.device);
  return fields;
}

nb::tuple FieldsOf(const client::Choice& choice) {
  static constexpr std::array kMatches = {"none", "exact", "range", "nearest"};
  return nb::make_tuple(kMatches[static_cast<size_t>(choice.match)], choice.config, choice.time_us,
                        choice.speedup, choice.stale);
}

nb::tuple Lookup(nb::handle object) {
  const client::Problem problem = ProblemFrom(object);
  return WithDispatcher([&](client::Dispatcher& dispatcher) {
    const client::Entry* entry = Checked(WithoutGil([&] { return dispatcher.Find(problem); }));
    Check(entry->answer.failure);
    return FieldsOf(entry->summary);
  });
}

Layer LayerFrom(const nb::tuple& layer) {
  return {nb::cast<std::string_view>(layer[0]), nb::cast<bool>(layer[1]), nb::cast<bool>(layer[2])};
}

nb::tuple ChoiceOfLayer(const client::Entry& entry) {
  client::Choice choice = entry.summary;
  choice.speedup = entry.SpeedupOverVendor();
  return FieldsOf(choice);
}

// Each has the choice that the source holds now, which this process has not adopted by asking.
nb::list CallsOfLayers() {
  return WithSession([](Session& session) {
    nb::list rows;
    if (!session.layers) return rows;
    client::Options options = session.dispatcher.options();
    options.tune_on_miss = false;
    client::Dispatcher fresh(std::move(options), state.loader);
    for (const LayerCalls& calls : session.layers->calls()) {
      const client::Problem& problem = calls.entry->key.problem;
      const client::Entry* latest = Checked(WithoutGil([&] { return fresh.Find(problem); }));
      const client::Route* const route = calls.entry->route;
      const client::Entry* const current = session.dispatcher.Known(problem);
      rows.append(nb::make_tuple(
          calls.name, static_cast<int>(calls.pass), FieldsOf(problem), calls.ran_choice,
          calls.count, ChoiceOfLayer(*calls.entry), route != nullptr && route->beats_baseline,
          current != nullptr && current != calls.entry, ChoiceOfLayer(*latest), calls.cpu_gain));
    }
    return rows;
  });
}

Tuner TunerOfSession(std::string honed, std::vector<std::string> environment) {
  const client::Options source = state.session->dispatcher.options();
  if (!source.bundle.empty()) {
    Check(absl::FailedPreconditionError("this process runs from a bundle, so it cannot tune"));
  }
  return {source.server, {std::move(honed), std::move(environment)}};
}

nb::list TuneAll(const nb::dict& counts, nb::handle device, double budget_s,
                 const std::vector<std::string>& families, int32_t max_trials, bool force,
                 bool evenly, std::string honed, std::vector<std::string> environment,
                 nb::handle progress) {
  const Tuner tuner = TunerOfSession(std::move(honed), std::move(environment));
  v1::TuneRequest request;
  for (const auto [problem, count] : counts) {
    v1::Problem& message = *request.add_problems() = client::Key{ProblemFrom(problem)}.ToMessage();
    int32_t min_m = 0;
    ReadField(problem, "min_m", min_m);
    message.set_min_m(min_m);
    if (!evenly) request.add_weights(nb::cast<double>(nb::float_(count)));
  }
  request.set_budget_s(budget_s);
  v1::SearchOptions& options = *request.mutable_options();
  options.mutable_families()->Add(families.begin(), families.end());
  options.set_max_trials(max_trials);
  options.set_force(force);
  nb::list choices;
  for (const client::Choice& choice :
       Tune(tuner, DeviceFrom(device), std::move(request), progress)) {
    choices.append(FieldsOf(choice));
  }
  return choices;
}

// Unless the process takes its choices from elsewhere, or asks for none.
void StartOwnDaemon(std::string honed, std::vector<std::string> environment) {
  const std::shared_ptr<Session> session = state.session;
  const client::Options& source = session->dispatcher.options();
  if (!source.server.empty() || !source.bundle.empty() || !source.tune_on_miss) return;
  Check(WithoutGil([&]() -> absl::Status {
    HONE_ASSIGN_OR_RETURN(const Credentials credentials, ReadCredentials({}));
    HONE_RETURN_IF_ERROR(
        OpenOrStartDaemon({std::move(honed), std::move(environment)}, credentials).status());
    session->dispatcher.RetryNow();
    return absl::OkStatus();
  }));
}

void DefineLayers(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("use_torch", [](nb::handle hooks) { state.torch.emplace(hooks); });
  module.def(
      "faster_passes",
      [](const nb::tuple& layer, nb::handle input, nb::handle weight, bool has_bias,
         std::string_view dtype, int passes, bool ask) {
        return WithLayers([&](Layers& layers) {
          return layers.Faster(LayerFrom(layer), input, weight, has_bias, dtype, passes, ask);
        });
      },
      nb::arg(), any, any, nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def(
      "infer",
      [](const nb::tuple& layer, nb::handle input, nb::handle weight, nb::handle bias) {
        return WithLayers(
            [&](Layers& layers) { return layers.Infer(LayerFrom(layer), input, weight, bias); });
      },
      nb::arg(), any, any, any);
  module.def(
      "run_pass",
      [](const nb::tuple& layer, int pass, nb::handle left, nb::handle right, nb::handle bias,
         std::string_view dtype) {
        return WithLayers([&](Layers& layers) {
          return layers.Run(LayerFrom(layer), static_cast<Pass>(pass), left, right, bias, dtype);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), any, nb::arg());
  module.def("calls_of_layers", &CallsOfLayers);
}

Problem CheckedProblem(nb::handle object) {
  return Checked(ProblemFromProto(client::Key{ProblemFrom(object)}.ToMessage()));
}

nb::list OperandsOfProblem(nb::handle object) {
  nb::list operands;
  for (const OperandSpec& each : OperandsOf(CheckedProblem(object))) {
    operands.append(
        nb::make_tuple(each.name, std::string(Name(each.matrix.type)),
                       nb::make_tuple(each.batch, each.matrix.rows, each.matrix.columns)));
  }
  return operands;
}

// What `matmul` would make and write, for a graph that has no arrays yet.
nb::tuple ResultsOf(nb::handle object) {
  const Problem problem = CheckedProblem(object);
  nb::list outputs;
  for (const OperandSpec& operand : OperandsOf(problem)) {
    if (operand.is_output) outputs.append(operand.name);
  }
  return nb::make_tuple(std::string(Name(problem.d.type)), problem.n() / problem.d.columns,
                        outputs);
}

void DefineFusedProducts(nb::module_& module) {
  nb::class_<FusedProduct>(module, "FusedProduct")
      .def("__init__",
           [](FusedProduct* self, nb::handle problem, const std::vector<std::string>& names,
              bool has_rival) { new (self) FusedProduct(ProblemFrom(problem), names, has_rival); })
      .def("choice",
           [](const FusedProduct& self) {
             return WithDispatcher([&](client::Dispatcher& dispatcher) {
               const client::Entry& entry = self.Find(dispatcher);
               return nb::make_tuple(FieldsOf(entry.summary), entry.answer.choice.pinned());
             });
           })
      .def("run", [](const FusedProduct& self, const nb::list& tensors) {
        return WithDispatcher([&](client::Dispatcher& dispatcher) {
          return self.Run(dispatcher, state.torch.value(), tensors);
        });
      });
  module.def("range_around", [](int32_t m) {
    const MRange range = RangeAround(m);
    return nb::make_tuple(range.least, range.most);
  });
  module.def("results_of", &ResultsOf);
  module.def("operands_of", &OperandsOfProblem);
  module.def("epilogue_of",
             [](nb::handle object) { return CheckedProblem(object).epilogue->text; });
  module.def("has_bundle", [] { return !state.session->dispatcher.options().bundle.empty(); });
}

// From a hone._kernels.KernelOptions.
client::KernelOptions KernelOptionsFrom(nb::handle object) {
  client::KernelOptions options = {.device = DeviceFrom(object.attr("device"))};
  ReadField(object, "file", options.file);
  ReadField(object, "name", options.name);
  ReadField(object, "cache", options.cache);
  ReadField(object, "objective", options.objective);
  options.sizes = nb::cast<std::map<std::string, int64_t>>(object.attr("sizes"));
  return options;
}

void TuneKernelOf(nb::handle object, std::string reference, std::optional<double> absolute,
                  std::optional<double> relative, double budget_s, int32_t max_trials, bool force,
                  int32_t seed, std::string honed, std::vector<std::string> environment,
                  nb::handle progress) {
  const Tuner tuner = TunerOfSession(std::move(honed), std::move(environment));
  const client::KernelOptions options = KernelOptionsFrom(object);
  const user::Kernel kernel = Checked(WithoutGil([&] {
    return user::ReadT1(options.file, {options.sizes, std::move(reference), absolute, relative});
  }));
  v1::TuneRequest request;
  *request.add_problems() = ToProto(Checked(client::KeyOf(user::NameOf(kernel), options)));
  request.set_budget_s(budget_s);
  request.mutable_options()->set_max_trials(max_trials);
  request.mutable_options()->set_force(force);
  request.mutable_options()->set_seed(seed);
  TuneKernel(tuner, client::DeviceOf(kernel, options.device), kernel, std::move(request), progress);
}

void DefineKernels(nb::module_& module) {
  using client::LoadedKernel;
  nb::class_<LoadedKernel>(module, "LoadedKernel")
      .def(
          "__init__",
          [](LoadedKernel* self, nb::handle object) {
            const client::KernelOptions kernel = KernelOptionsFrom(object);
            const client::Options source = state.session->dispatcher.options();
            new (self) LoadedKernel(Checked(WithoutGil(
                [&] { return client::LoadKernel(source, state.loader->Get(), kernel); })));
          },
          nb::call_guard<GatePass>())
      .def("name", [](const LoadedKernel& self) { return self.launcher->plan().kernel(); })
      .def("choice", [](const LoadedKernel& self) { return FieldsOf(self.choice); })
      .def("arguments", &ArgumentsOf)
      .def(
          "launch",
          [](const LoadedKernel& self, nb::handle framework, const nb::list& arguments) {
            LaunchKernel(state.loader->Get(), self, framework, arguments);
          },
          nb::call_guard<GatePass>());
  const auto any = nb::arg().none();
  module.def("tune_kernel", &TuneKernelOf, nb::arg(), nb::arg(), any, any, nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), any, nb::call_guard<GatePass>());
}

void Define(nb::module_& module) {
  CloseGateAtExit();
  nb::set_leak_warnings(false);  // `state` keeps Python's objects to the end, by design.
  const auto any = nb::arg().none();
  module.def("configure", [](std::string server, std::string bundle, bool tune_on_miss) {
    state.session = std::make_shared<Session>(
        client::Options{std::move(server), std::move(bundle), tune_on_miss}, state.loader);
  });
  module.def(
      "matmul",
      [](nb::handle framework, nb::handle a, nb::handle b, nb::handle out,
         std::string_view epilogue, std::string_view numerics, std::string_view constant,
         const nb::dict& operands, std::string_view dtype, std::string_view scaling,
         std::string_view interleaved, std::string_view spread, std::string_view objective,
         std::string_view quantise) {
        const Product product = {framework,   a,        b,         out,     epilogue,
                                 numerics,    constant, operands,  dtype,   scaling,
                                 interleaved, spread,   objective, quantise};
        return WithDispatcher([&](client::Dispatcher& dispatcher) {
          if (const nb::object watcher = state.watcher) watcher(FieldsOf(ProblemOf(product)));
          return Matmul(dispatcher, product);
        });
      },
      any, any, any, any, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
      nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def(
      "watch",
      [](nb::object watcher) { state.watcher = watcher.is_none() ? nb::object() : watcher; }, any);
  DefineLayers(module);
  DefineFusedProducts(module);
  DefineKernels(module);
  module.def(
      "describe",
      [](nb::handle framework, nb::handle a, nb::handle b, nb::handle out, const nb::dict& named,
         std::string_view dtype) {
        const GatePass pass;
        return FieldsOf(ProblemOf(
            {.framework = framework, .a = a, .b = b, .out = out, .named = named, .dtype = dtype}));
      },
      any, any, any, any, nb::arg(), nb::arg());
  module.def("lookup", &Lookup, nb::call_guard<GatePass>());
  module.def("tune", &TuneAll, nb::arg(), any, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), any, nb::call_guard<GatePass>());
  module.def("start_own_daemon", &StartOwnDaemon, nb::call_guard<GatePass>());
  module.def("keep_to_known_choices", [] { state.session->dispatcher.KeepToKnownChoices(); });
  module.def("refresh", [] {
    Check(WithDispatcher([](client::Dispatcher& dispatcher) {
      return WithoutGil([&] { return dispatcher.Refresh(); });
    }));
  });
  module.def("counts", [] {
    const client::Counts c = state.session->dispatcher.counts();
    return nb::make_tuple(c.hits, c.fallbacks, c.refusals, c.lookups, c.failed_lookups);
  });
}

}  // namespace
}  // namespace hone::python

NB_MODULE(_core, module) { hone::python::Define(module); }  // NOLINT: nanobind names and types it.
