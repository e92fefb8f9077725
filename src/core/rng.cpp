#include "core/rng.h"

#include <cmath>

namespace saltus {
namespace {

// One SplitMix64 step.
std::uint64_t mix(std::uint64_t x) {
  x += 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

// The normal density cut into 256 strips of equal area (Marsaglia and Tsang's ziggurat).
// Strip i reaches out to edge[i] and lies between height[i] and height[i + 1].
struct Ziggurat {
  static constexpr int kStrips = 256;
  static constexpr double kTail = 3.6541528853610088;
  static constexpr double kArea = 4.928673233974658e-3;
  std::array<double, kStrips + 1> edge{};
  std::array<double, kStrips + 1> height{};

  Ziggurat() noexcept {
    edge[1] = kTail;
    height[1] = std::exp(-0.5 * kTail * kTail);
    edge[0] = kArea / height[1];
    for (int i = 2; i < kStrips; ++i) {
      height[i] = height[i - 1] + kArea / edge[i - 1];
      edge[i] = std::sqrt(-2 * std::log(height[i]));
    }
    height[kStrips] = 1;
  }
};

const Ziggurat kZiggurat;

}  // namespace

Rng::Rng(std::uint64_t seed, std::uint64_t task, std::uint64_t subtask) {
  std::uint64_t key = mix(mix(mix(seed) ^ task) ^ subtask);
  for (std::uint64_t& word : state_) word = key = mix(key);
}

double Rng::normal() {
  for (;;) {
    const std::uint64_t raw = bits();
    const std::size_t strip = raw & 0xff;
    const double x = (static_cast<double>(raw >> 11) * 0x1p-52 - 1) * kZiggurat.edge[strip];
    if (std::abs(x) < kZiggurat.edge[strip + 1]) return x;
    if (strip == 0) {
      for (;;) {
        const double excess = -std::log(uniform()) / Ziggurat::kTail;
        if (-2 * std::log(uniform()) > excess * excess) {
          return std::copysign(Ziggurat::kTail + excess, x);
        }
      }
    }
    const double low = kZiggurat.height[strip];
    if (low + uniform() * (kZiggurat.height[strip + 1] - low) < std::exp(-0.5 * x * x)) return x;
  }
}

}  // namespace saltus
