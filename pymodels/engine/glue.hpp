// Comes before each model, and makes it quicker to compile and to run.

// With the old C headers that conda builds against, clang would call the C library for each of Stan's many checks.
#include <climits>
#if defined(__clang__) && defined(__GLIBC__) && __GLIBC_MINOR__ < 23
extern "C" {
[[gnu::gnu_inline]] extern inline int isnan(double x) noexcept { return x != x; }
[[gnu::gnu_inline]] extern inline int isinf(double x) noexcept { return (x == __builtin_inf()) - (x == -__builtin_inf()); }
}
#endif

#include <stan/model/model_header.hpp>

namespace stan::model {
// Stan's own base class has the compiler make sixteen copies of a model's density: for two containers and two kinds of
// number, with and without constants and the Jacobian. NUTS and glue.cpp call four.
template <typename Model>
class fewer_copies : public model_base_crtp<fewer_copies<Model>> {
  const Model& own() const { return static_cast<const Model&>(*this); }

 public:
  using model_base_crtp<fewer_copies>::model_base_crtp;

  template <bool propto, bool jacobian, typename T>
  T log_prob(Eigen::Matrix<T, -1, 1>& point, std::ostream* prints) const {
    if constexpr (std::is_same_v<T, double> ? !propto : jacobian) {
      return own().template log_prob<propto, jacobian>(point, prints);
    } else {
      throw std::logic_error("This program was built for sampling alone.");
    }
  }

  template <bool propto, bool jacobian, typename T>
  T log_prob(std::vector<T>& point, std::vector<int>&, std::ostream* prints) const {
    Eigen::Matrix<T, -1, 1> copy = Eigen::Map<Eigen::Matrix<T, -1, 1>>(point.data(), point.size());
    return log_prob<propto, jacobian>(copy, prints);
  }

  template <typename Rng>
  void write_array(Rng& rng, Eigen::VectorXd& point, Eigen::VectorXd& values, bool transformed, bool generated,
                   std::ostream* prints) const {
    own().write_array(rng, point, values, transformed, generated, prints);
  }

  template <typename Rng>
  void write_array(Rng& rng, std::vector<double>& point, std::vector<int>&, std::vector<double>& values,
                   bool transformed, bool generated, std::ostream* prints) const {
    Eigen::VectorXd copy = Eigen::Map<Eigen::VectorXd>(point.data(), point.size()), written;
    auto keep = [&] { values.assign(written.data(), written.data() + written.size()); };
    try {
      own().write_array(rng, copy, written, transformed, generated, prints);
    } catch (...) {  // CmdStan still records what was written before the failure
      keep();
      throw;
    }
    keep();
  }
};
}  // namespace stan::model

#define model_base_crtp fewer_copies
