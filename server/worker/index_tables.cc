#include "server/worker/index_tables.h"

#include <algorithm>
#include <span>
#include <utility>

#include "support/status.h"

namespace hone {

absl::StatusOr<IndexTables> IndexTables::Upload(Driver& driver, Routing routing) {
  IndexTables tables;
  if (routing.ends.empty()) return tables;
  std::vector<int32_t> groups(routing.d_rows.size(), -1);
  std::vector<int32_t> sources(routing.d_rows.size());
  for (int32_t row = 0, group = 0; row < std::min<int64_t>(std::ssize(groups), routing.ends.back());
       ++row) {
    while (row >= routing.ends[group]) ++group;
    const int32_t row_of_d = routing.d_rows[row];
    if (row_of_d < 0 || row_of_d >= std::ssize(groups)) continue;
    groups[row_of_d] = group;
    sources[row_of_d] = routing.a_rows[row];
  }
  std::vector<int32_t> all;
  for (const auto* table : {&routing.a_rows, &routing.d_rows, &groups, &sources, &routing.ends}) {
    all.insert(all.end(), table->begin(), table->end());
  }
  const auto bytes = std::as_bytes(std::span(all));
  HONE_ASSIGN_OR_RETURN(tables.memory_, DeviceMemory::Allocate(driver, std::ssize(bytes)));
  HONE_RETURN_IF_ERROR(driver.Upload(tables.memory_.address(), bytes));
  tables.routing_ = std::move(routing);
  return tables;
}

Address IndexTables::AddressOf(absl::string_view name) const {
  if (routing_.Find(name) == nullptr) return 0;
  return At(name == kRowsOfA ? kARows : name == kRowsOfD ? kDRows : kEnds);
}

RowOrigins IndexTables::origins() const { return {At(kRowGroups), At(kRowSources)}; }

std::vector<reference::Group> IndexTables::Groups() const {
  if (routing_.ends.empty()) return {reference::Group{}};
  std::vector<reference::Group> groups;
  int32_t first = 0;
  for (int number = 0; number < std::ssize(routing_.ends); ++number) {
    const int32_t end =
        std::clamp(routing_.ends[number], 0, static_cast<int32_t>(routing_.d_rows.size()));
    if (end > first) groups.push_back({number, end - first, At(kARows, first), At(kDRows, first)});
    first = end;
  }
  return groups;
}

Address IndexTables::At(Table table, int64_t index) const {
  return memory_.address() + (table * routing_.d_rows.size() + index) * sizeof(int32_t);
}

}  // namespace hone
