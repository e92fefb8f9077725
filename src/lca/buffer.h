#ifndef SALTUS_LCA_BUFFER_H
#define SALTUS_LCA_BUFFER_H

#include <cstddef>
#include <memory>
#include <vector>

namespace saltus::lca {

// Zeroed doubles that start a cache line and share none with other data.
class Buffer {
 public:
  explicit Buffer(std::size_t size) : storage_(size + 16), data_(storage_.data()) {
    std::size_t space = storage_.size() * sizeof(double);
    std::align(64, size * sizeof(double), data_, space);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  double* data() { return static_cast<double*>(data_); }
  const double* data() const { return static_cast<const double*>(data_); }

 private:
  std::vector<double> storage_;
  void* data_;
};

}  // namespace saltus::lca

#endif
