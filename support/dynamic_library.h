// Libraries that a host may lack, and which are therefore opened at run time.
#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

// Sets the member of `api` that has the name of `function`, after any renaming by its header.
#define HONE_BIND(library, api, function) \
  (api).function = (library).Find(HONE_SYMBOL_TEXT(function))
#define HONE_SYMBOL_TEXT(symbol) #symbol

namespace hone {

// It stays loaded until the process ends, since such libraries own threads.
class DynamicLibrary {
 public:
  struct Symbol {
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor): its user states its type.
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };

  explicit DynamicLibrary(std::string name)
      : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) status_ = absl::UnavailableError(dlerror());
  }

  // Null, and an error in status(), if the library lacks it.
  Symbol Find(const char* name) {
    void* const address = status_.ok() ? dlsym(handle_, name) : nullptr;
    if (address == nullptr)
      status_.Update(absl::UnavailableError(absl::StrCat(name_, " is too old: it has no ", name)));
    return {address};
  }

  // The first thing that went wrong.
  const absl::Status& status() const { return status_; }

 private:
  std::string name_;
  void* handle_;
  absl::Status status_;
};

}  // namespace hone
