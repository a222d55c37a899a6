#include "hone/client.h"
#include "kernels/layout/tiled_scales.h"

namespace hone::client {

std::vector<uint8_t> TileScales(const uint8_t* scales, uint32_t lines, uint32_t count) {
  const layout::TiledScales order = {lines, count};
  std::vector<uint8_t> tiled(order.Bytes());
  for (uint32_t line = 0; line < lines; ++line) {
    for (uint32_t i = 0; i < count; ++i) tiled[order.Offset(line, i)] = *scales++;
  }
  return tiled;
}

}  // namespace hone::client
