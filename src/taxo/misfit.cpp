#include "taxo/misfit.h"

#include <algorithm>
#include <cmath>

#include "core/special.h"

namespace saltus::taxo {
namespace {

// The nearest point of a curve with ascending x. Runs of points are passed over when the box
// around them is no nearer than the best point so far.
class NearestPoint {
 public:
  NearestPoint(const CurveView& curve, double x_scale)
      : x_(curve.x, curve.x + curve.points), y_(curve.y), points_(curve.points) {
    for (double& x : x_) x *= x_scale;
    for (int begin = 0; begin < points_; begin += kRun) {
      const int end = std::min(begin + kRun, points_);
      const auto [low, high] = std::minmax_element(y_ + begin, y_ + end);
      boxes_.push_back({x_[begin], x_[end - 1], *low, *high});
    }
  }

  double x(int point) const { return x_[point]; }

  // Moves `point`, a guess, to the nearest point, and returns the squared distance.
  double find(double x, double y, int& point) const {
    const int home = point / kRun;
    double best = kInfinity;
    search(home, x, y, best, point);
    const int runs = static_cast<int>(boxes_.size());
    for (int run = home + 1; run < runs && square(std::max(boxes_[run].left - x, 0.0)) < best;
         ++run) {
      if (boxes_[run].squared_distance(x, y) < best) search(run, x, y, best, point);
    }
    for (int run = home - 1; run >= 0 && square(std::max(x - boxes_[run].right, 0.0)) < best;
         --run) {
      if (boxes_[run].squared_distance(x, y) < best) search(run, x, y, best, point);
    }
    return best;
  }

 private:
  static constexpr int kRun = 8;

  struct Box {
    double left, right, low, high;
    double squared_distance(double x, double y) const {
      return square(x - std::min(std::max(x, left), right)) +
             square(y - std::min(std::max(y, low), high));
    }
  };

  void search(int run, double x, double y, double& best, int& point) const {
    for (int i = run * kRun; i < std::min((run + 1) * kRun, points_); ++i) {
      const double distance = square(x - x_[i]) + square(y - y_[i]);
      point = distance < best ? i : point;
      best = std::min(best, distance);
    }
  }

  std::vector<double> x_;
  const double* y_;
  int points_;
  std::vector<Box> boxes_;
};

// Golden-section search.
template <typename Function>
double minimise(const Function& f, double low, double high, double tolerance) {
  const double golden = (std::sqrt(5.0) - 1) / 2;
  double left = high - golden * (high - low);
  double right = low + golden * (high - low);
  double at_left = f(left);
  double at_right = f(right);
  while (right - left > tolerance) {
    if (at_left < at_right) {
      high = right;
      right = left;
      at_right = at_left;
      left = high - golden * (high - low);
      at_left = f(left);
    } else {
      low = left;
      left = right;
      at_left = at_right;
      right = low + golden * (high - low);
      at_right = f(right);
    }
  }
  return at_left < at_right ? left : right;
}

// From a sum of squares and half its gradient to their root mean.
void take_root_mean(Misfit& misfit, double squares, int points) {
  misfit.rmsr = std::sqrt(squares / points);
  const double scale = misfit.rmsr > 0 ? 1 / (points * misfit.rmsr) : 0;
  for (double& slope : misfit.by_x) slope *= scale;
  for (double& slope : misfit.by_y) slope *= scale;
}

}  // namespace

Misfit pointwise_misfit(const CurveView& data, const CurveView& comparison) {
  Misfit misfit{0, std::vector<double>(data.points), std::vector<double>(data.points)};
  double squares = 0;
  for (int i = 0; i < data.points; ++i) {
    misfit.by_y[i] = comparison.y[i] - data.y[i];
    squares += square(misfit.by_y[i]);
  }
  take_root_mean(misfit, squares, data.points);
  return misfit;
}

Misfit density_misfit(const CurveView& data, const CurveView& comparison) {
  const int n = data.points;
  const auto [low, high] = std::minmax_element(data.y, data.y + n);
  const double scale = (*high - *low) / (data.x[n - 1] - data.x[0]);
  const NearestPoint nearest(comparison, scale);
  std::vector<int> matches(n);
  const auto squares_at = [&](double shift) {
    double squares = 0;
    for (int i = 0, point = 0; i < n; ++i) {
      squares += nearest.find(shift + scale * data.x[i], data.y[i], point);
      matches[i] = point;
    }
    return squares;
  };
  const double shift = minimise(squares_at, -1, 1, 1e-4);
  const double squares = squares_at(shift);
  // At the best shift and matches, their own change has no first-order effect.
  Misfit misfit{0, std::vector<double>(n), std::vector<double>(n)};
  for (int i = 0; i < n; ++i) {
    misfit.by_x[matches[i]] += scale * (nearest.x(matches[i]) - shift - scale * data.x[i]);
    misfit.by_y[matches[i]] += comparison.y[matches[i]] - data.y[i];
  }
  take_root_mean(misfit, squares, n);
  return misfit;
}

}  // namespace saltus::taxo
