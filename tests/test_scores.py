import numpy as np
import pytest
import torch
from sklearn import metrics
from sklearn.linear_model import Ridge
from torchmetrics.functional.classification import multiclass_calibration_error

from emotion.tasks import Classification
from emotion.tasks.ridge import ridge


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize(("labels", "present"), [(2, 2), (7, 7), (5, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_scikit_learn(labels, present, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(present, 200, p=random.dirichlet([5] * present))
    probabilities = torch.tensor(random.normal(size=(200, labels)) + np.eye(labels)[truth]).softmax(1)
    task, guess = Classification(list("abcdefg"[:labels]), [1.0] * labels), probabilities.argmax(1)
    assert task.scores(task.columns(probabilities, torch.tensor(truth))) == pytest.approx(
        {
            "ua": metrics.balanced_accuracy_score(truth, guess),
            "wa": metrics.accuracy_score(truth, guess),
            "f1": metrics.f1_score(truth, guess, average="macro", labels=range(present)),
            "auc": np.mean([metrics.roc_auc_score(truth == k, probabilities[:, k]) for k in range(present)]),
            "ece": float(multiclass_calibration_error(probabilities, torch.tensor(truth), labels, n_bins=10)),
        },
        abs=1e-6,
    )


@pytest.mark.parametrize("shape", [(50, 8), (8, 50)])
def test_ridge_agrees_with_scikit_learn(shape):
    torch.manual_seed(0)
    x, y, weights = torch.randn(shape) + 1, torch.randn(shape[0], 3), torch.rand(shape[0]) + 0.5
    for penalty, coefficients, intercept in zip([0.5, 20], *ridge(x, y, weights, [0.5, 20]), strict=True):
        reference = Ridge(penalty).fit(x.numpy(), y.numpy(), weights.numpy())
        np.testing.assert_allclose(x @ coefficients + intercept, reference.predict(x.numpy()), atol=1e-4)
