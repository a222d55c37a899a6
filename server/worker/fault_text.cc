#include "server/worker/fault_text.h"

#include <span>

#include "absl/strings/str_format.h"
#include "support/status.h"
#include "support/text.h"

namespace hone {
namespace {

using reference::Bits;
using reference::Index;
using reference::Place;
using reference::Sweep;
using reference::View;

class Describer {
 public:
  Describer(Driver& driver, const Operand& operand, const Sweep& sweep)
      : driver_(driver), operand_(operand), sweep_(sweep), view_(sweep.view) {}

  absl::StatusOr<std::string> Describe(Index offset) const {
    if (!view_.Holds(offset)) return Trespass(offset);
    const Place place = view_.PlaceOf(offset);
    if (sweep_.action != Sweep::Action::kCheckOutput) return "changed its input " + Element(place);
    HONE_ASSIGN_OR_RETURN(const int32_t group, GroupOf(place.row));
    if (group < 0) return Element(place) + " was written, though no index names its row";
    HONE_ASSIGN_OR_RETURN(const Bits bits, Read(view_, place));
    if (bits == reference::Repeated(view_.type, sweep_.poison))
      return Element(place) + " was not written";
    HONE_ASSIGN_OR_RETURN(const Bits low, Read(sweep_.bounds.low, place));
    HONE_ASSIGN_OR_RETURN(const Bits high, Read(sweep_.bounds.high, place));
    return absl::StrCat(Element(place), " is ", Number(bits), ", not ", Number(low),
                        low == high ? "" : " to " + Number(high));
  }

 private:
  int element_bytes() const { return SizeBytes(operand_.matrix().type); }

  std::string Trespass(Index offset) const {
    const std::string& name = operand_.name();
    const Index span = operand_.matrix().SpanBytes(view_.batches) / element_bytes();
    if (offset < 0) return absl::StrCat("wrote ", Counted(-offset, "element"), " before ", name);
    if (offset < span) return "wrote in the padding, at " + Element(view_.PlaceOf(offset));
    return absl::StrCat("wrote ", Counted(offset - span + 1, "element"), " past the end of ", name);
  }

  std::string Element(Place place) const {
    return absl::StrCat(operand_.name(), "[", place.row, ",", place.column, "]",
                        view_.batches > 1 ? absl::StrCat(" of batch ", place.batch) : "");
  }

  // With the digits that tell two neighbours of the type apart.
  std::string Number(Bits bits) const {
    return absl::StrFormat("%.*g", 2 * element_bytes() + 1, reference::Decode(view_.type, bits));
  }

  absl::StatusOr<Bits> Read(const View& view, Place place) const {
    Bits bits = 0;
    HONE_RETURN_IF_ERROR(
        driver_.Download(std::as_writable_bytes(std::span(&bits, 1)).first(element_bytes()),
                         view.address + view.Offset(place) * element_bytes()));
    return bits;
  }

  absl::StatusOr<int32_t> GroupOf(Index row) const {
    int32_t group = 0;
    if (sweep_.row_groups == 0) return group;
    HONE_RETURN_IF_ERROR(driver_.Download(std::as_writable_bytes(std::span(&group, 1)),
                                          sweep_.row_groups + row * sizeof group));
    return group;
  }

  Driver& driver_;
  const Operand& operand_;
  const Sweep& sweep_;
  const View& view_;
};

}  // namespace

absl::StatusOr<std::string> DescribeFaults(Driver& driver, const Operand& operand,
                                           const Sweep& sweep, const reference::Faults& faults) {
  HONE_ASSIGN_OR_RETURN(std::string text, Describer(driver, operand, sweep).Describe(faults.first));
  if (faults.count == 1) return text;
  return absl::StrCat(text, " (the first of ", WithCommas(static_cast<int64_t>(faults.count)),
                      " wrong elements)");
}

}  // namespace hone
