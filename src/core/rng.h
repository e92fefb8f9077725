#ifndef SALTUS_CORE_RNG_H
#define SALTUS_CORE_RNG_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace saltus {

// A xoshiro256++ stream keyed by a seed and a task (chain, start, replicate), never by a thread.
// The distributions are written out because those of <random> differ between standard libraries.
class Rng {
 public:
  Rng(std::uint64_t seed, std::uint64_t task, std::uint64_t subtask = 0);

  std::uint64_t bits() {
    const std::uint64_t result = rotate(state_[0] + state_[3], 23) + state_[0];
    const std::uint64_t shifted = state_[1] << 17;
    state_[2] ^= state_[0];
    state_[3] ^= state_[1];
    state_[1] ^= state_[2];
    state_[0] ^= state_[3];
    state_[2] ^= shifted;
    state_[3] = rotate(state_[3], 45);
    return result;
  }

  // Uniform on the open interval (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  // Uniform on 0, ..., n - 1.
  int below(int n) { return static_cast<int>(uniform() * n); }

  double normal();

 private:
  static std::uint64_t rotate(std::uint64_t x, int k) { return (x << k) | (x >> (64 - k)); }

  std::array<std::uint64_t, 4> state_{};
};

}  // namespace saltus

#endif
