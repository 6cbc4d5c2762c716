#include "linalg/subspace.hpp"

#include <Eigen/Core>
#include <Eigen/QR>

namespace fewlabel {

Matrix<float> principal_subspace(const Matrix<const float>& rows, Index rank, Random& random, Team& team) {
  constexpr int kIterations = 3;
  constexpr Index kGrain = 128;
  // Eigen is column-major, so it sees both matrices transposed: one sample or basis vector to a column.
  const Eigen::Map<const Eigen::MatrixXf> samples(rows.data(), rows.cols(), rows.rows());
  Matrix<float> result(rank, rows.cols());
  Eigen::Map<Eigen::MatrixXf> basis(result.data(), rows.cols(), rank);

  // Subspace iteration, Q <- orthonormalise(A^T A Q), from random mixtures of the samples.
  Eigen::MatrixXf coordinates(rank, samples.cols());
  for (float& value : coordinates.reshaped()) value = static_cast<float>(random.uniform() - 0.5);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    if (iteration > 0) {
      team.parallel_for(samples.cols(), kGrain, [&](Index begin, Index end) {
        coordinates.middleCols(begin, end - begin).noalias() =
            basis.transpose() * samples.middleCols(begin, end - begin);
      });
    }
    team.parallel_for(samples.rows(), kGrain, [&](Index begin, Index end) {
      basis.middleRows(begin, end - begin).noalias() =
          samples.middleRows(begin, end - begin) * coordinates.transpose();
    });
    // Householder reflections stay orthonormal even when the samples have a lower rank than the basis.
    const Eigen::HouseholderQR<Eigen::MatrixXf> factors(basis);
    team.parallel_for(rank, kGrain / 4, [&](Index begin, Index end) {
      Eigen::MatrixXf columns = Eigen::MatrixXf::Identity(basis.rows(), rank).middleCols(begin, end - begin);
      columns.applyOnTheLeft(factors.householderQ());
      basis.middleCols(begin, end - begin) = columns;
    });
  }
  return result;
}

}  // namespace fewlabel
