// Serves a compiled Stan model's methods over a pipe, a batch of points at a time. See workers.py for the client.
//
// Request: five int64 (operation, seed, rows, width, extra), rows x width doubles, `extra` bytes.
// Reply: three int64 (failed, doubles, bytes), the doubles, then text.
// A point that the model rejects gives NaN, with the first such message as the text.
#include <stan/io/json/json_data.hpp>
#include <stan/math/rev/core.hpp>
#include <stan/model/model_base.hpp>
#include <unistd.h>
#include <cstdio>
#include <memory>
#include <sstream>

stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);

enum Operation { LOAD, NAMES, DENSITY, DENSITY_NO_JACOBIAN, GRADIENT, UNCONSTRAIN, CONSTRAIN, TRANSFORM, GENERATE };

// Discards what the model prints, and ends the process if one evaluation prints without end.
struct Sink : std::streambuf {
  std::streamsize written = 0;
  std::streamsize xsputn(const char*, std::streamsize count) override {
    if ((written += count) > 10000000) _exit(3);
    return count;
  }
  int overflow(int character) override { return xsputn(nullptr, 1), character; }
} sink;
std::ostream prints(&sink);
std::unique_ptr<stan::model::model_base> model;

// One line for each variable: its name and how many values it has.
std::string spans(const std::vector<std::string>& names) {
  std::string text, last;
  size_t count = 0;
  for (const auto& name : names) {
    auto base = name.substr(0, name.find_first_of(".:"));
    if (count && base != last) text += last + " " + std::to_string(count) + "\n", count = 0;
    last = base, ++count;
  }
  return (count ? text + last + " " + std::to_string(count) + "\n" : text) + ";";
}

std::string load(const std::string& json, unsigned int seed) {
  std::istringstream stream(json);
  stan::json::json_data data(stream);
  model.reset(&new_model(data, seed, &prints));
  std::vector<std::string> free, parameters, transformed, all;
  model->unconstrained_param_names(free, false, false);
  model->constrained_param_names(parameters, false, false);
  model->constrained_param_names(transformed, true, false);
  model->constrained_param_names(all, true, true);
  return spans(free) + spans(parameters) + spans(transformed) + spans(all);
}

void evaluate(int64_t operation, Eigen::VectorXd& point, stan::rng_t& rng, const int64_t* columns, size_t width,
              double* out) {
  static Eigen::VectorXd values;
  if (operation == DENSITY) {
    *out = model->log_prob_jacobian(point, &prints);
  } else if (operation == DENSITY_NO_JACOBIAN) {
    *out = model->log_prob(point, &prints);
  } else if (operation == GRADIENT) {
    stan::math::nested_rev_autodiff scope;
    Eigen::Matrix<stan::math::var, -1, 1> variables = point;
    stan::math::var density = model->log_prob_jacobian(variables, &prints);
    density.grad();
    out[0] = density.val();
    for (int i = 0; i < point.size(); ++i) out[i + 1] = variables[i].adj();
  } else if (operation == UNCONSTRAIN) {
    model->unconstrain_array(point, values, &prints);
    std::copy_n(values.data(), width, out);
  } else {
    model->write_array(rng, point, values, operation >= TRANSFORM, operation == GENERATE, &prints);
    for (size_t i = 0; i < width; ++i) out[i] = values[columns[i]];
  }
}

int main() {
  FILE* replies = fdopen(dup(1), "wb");
  dup2(2, 1);  // whatever else writes to standard output stays off the pipe
  std::vector<double> in, out;
  for (int64_t head[5]; fread(head, 8, 5, stdin) == 5;) {
    auto [operation, seed, rows, width, extra] = head;
    in.resize(rows * width), out.clear();
    std::string bytes(extra, 0), text;
    if (fread(in.data(), 8, in.size(), stdin) != in.size() || fread(bytes.data(), 1, extra, stdin) != extra) break;
    int64_t failed = 0;
    try {
      sink.written = 0;
      if (operation == LOAD) {
        text = load(bytes, seed);
      } else if (operation == NAMES) {
        std::vector<std::string> names;
        model->constrained_param_names(names, true, true);
        for (const auto& name : names) text += name + ",";
      } else {
        size_t free = model->num_params_r();
        size_t each = operation >= CONSTRAIN ? extra / 8
                      : operation == UNCONSTRAIN ? free : operation == GRADIENT ? free + 1 : 1;
        out.assign(rows * each, NAN);
        static stan::rng_t rng;
        if (operation == GENERATE) rng = stan::services::util::create_rng(seed, 0);
        Eigen::VectorXd point;
        for (int64_t row = 0; row < rows; ++row) {
          point = Eigen::Map<Eigen::VectorXd>(in.data() + row * width, width);
          sink.written = 0;
          try {
            evaluate(operation, point, rng, (const int64_t*)bytes.data(), each, out.data() + row * each);
          } catch (const std::domain_error& error) {
            if (text.empty()) text = error.what();
          }
        }
      }
    } catch (const std::exception& error) {
      failed = 1, text = error.what(), out.clear();
    }
    int64_t reply[] = {failed, (int64_t)out.size(), (int64_t)text.size()};
    fwrite(reply, 8, 3, replies), fwrite(out.data(), 8, out.size(), replies);
    fwrite(text.data(), 1, text.size(), replies), fflush(replies);
  }
}
