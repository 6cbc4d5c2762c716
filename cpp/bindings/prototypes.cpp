#include "fewlabel/prototypes.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

using namespace prototypes;

template <>
struct Fields<Store> {
  static auto of(auto& store) {
    return std::tie(store.geometry, store.coordinates, store.columns, store.centers, store.lengths,
                    store.totals);
  }
};

template <>
struct Fields<Prediction> {
  static auto of(auto& prediction) { return std::tie(prediction.probabilities, prediction.distances); }
};

template <>
struct Fields<Lvq> {
  static auto of(auto& model) { return std::tie(model.store, model.owners, model.tallies, model.totals); }
};

template <>
struct Fields<LvqOptions> {
  static auto of(auto& options) {
    return std::tie(options.per_class, options.criterion, options.modulation, options.learning_rate,
                    options.attraction, options.unlabeled_weight, options.retention);
  }
};

template <>
struct Fields<Codebook> {
  static auto of(auto& model) {
    return std::tie(model.store, model.links, model.labeled_links, model.votes, model.tallies,
                    model.queued_anchors, model.queued_weights, model.queued_classes, model.totals);
  }
};

template <>
struct Fields<CodebookOptions> {
  static auto of(auto& options) { return std::tie(options.retention); }
};

// Python passes a choice as its position in the enumeration.
template <class Choice, Choice kLast>
struct ChoiceCaster {
  PYBIND11_TYPE_CASTER(Choice, py::detail::const_name("int"));

  bool load(py::handle source, bool convert) {
    py::detail::make_caster<unsigned> position;
    if (!position.load(source, convert) || static_cast<unsigned>(position) > static_cast<unsigned>(kLast))
      return false;
    value = static_cast<Choice>(static_cast<unsigned>(position));
    return true;
  }
};

}  // namespace fewlabel::bindings

namespace pybind11::detail {

namespace streams = fewlabel::prototypes;
using fewlabel::bindings::ChoiceCaster;

template <>
struct type_caster<streams::Geometry> : ChoiceCaster<streams::Geometry, streams::Geometry::kCosine> {};
template <>
struct type_caster<streams::Criterion> : ChoiceCaster<streams::Criterion, streams::Criterion::kNeuralGas> {};
template <>
struct type_caster<streams::Modulation> : ChoiceCaster<streams::Modulation, streams::Modulation::kGradients> {
};

}  // namespace pybind11::detail

namespace fewlabel::bindings {
namespace {

template <class Model, class Options>
void learn_stream(const Model& model, const Options& options, const Rows& rows, const Vector<const Id>& codes,
                  const Run& run) {
  call(run, [&](Team& team) { learn(model, options, rows, codes, team); });
}

void bind_prototypes(py::module_& module) {
  module.def("prototype_positions", positions);
  module.def("lvq_learn", learn_stream<Lvq, LvqOptions>);
  module.def("lvq_probabilities", [](const Lvq& model, Index classes, const Rows& rows, const Run& run) {
    return call(run, [&](Team& team) { return probabilities(model, classes, rows, team); });
  });
  module.def("codebook_learn", learn_stream<Codebook, CodebookOptions>);
  module.def("codebook_scores", [](const Codebook& model, double smoothing, const Run& run) {
    return call(run, [&](Team& team) { return anchor_scores(model, smoothing, team); });
  });
  module.def("codebook_probabilities",
             [](const Codebook& model, const Matrix<const double>& scores, const Rows& rows, const Run& run) {
               return call(run, [&](Team& team) { return probabilities(model, scores, rows, team); });
             });
}

const Topic kTopic(bind_prototypes);

}  // namespace
}  // namespace fewlabel::bindings
