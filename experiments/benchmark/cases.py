"""The cases. Each is one line: a data set from `data.py`, an estimator, and its parameters."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    data: str
    estimator: str
    parameters: dict[str, Any]

    def __str__(self) -> str:
        settings = (
            value if isinstance(value, str) else f"{name} {value:g}"
            for name, value in self.parameters.items()
        )
        return ", ".join([self.data, self.estimator, *settings])


def case(data: str, estimator: str = "SVC", **parameters: Any) -> Case:
    return Case(data, estimator, parameters)


def linear(data: str, C: float) -> Case:
    return case(data, kernel="linear", C=C)


KERNEL_FITS = [
    case("phishing", C=10, gamma=0.5),
    case("magic", C=10, gamma=0.1),
    case("letter halves", C=10, gamma=2),
    case("a9a", C=1, gamma=0.0488),
    case("w8a", C=8, gamma=0.05),
    case("mnist10k parity", C=10, gamma=0.02),
    case("mnist10k", C=10, gamma=0.02),
    case("letter", C=10, gamma=2),
    case("magic", "NuSVC", nu=0.35, gamma=0.1),
    case("magic", "OneClassSVM", nu=0.2, gamma=0.1),
    case("california", "SVR", C=10, gamma=0.125, epsilon=0.1),
    case("skin", C=1, gamma=1),
    case("phishing", kernel="poly", degree=3, C=1, gamma=0.5, coef0=1),
    case("california", "NuSVR", C=1, nu=0.5, gamma=0.125),
    case("magic[8000]", C=1000, gamma=0.1),
]
UNTUNED_KERNEL_FITS = [
    case("cod-rna[30000]", C=4, gamma=0.25),
    case("cpusmall scaled", "SVR", C=10, gamma=0.1, epsilon=0.05),
    case("mammography", C=10, gamma=1),
]
SMALL_FITS = [case("heart_scale")]
PREDICTIONS = [
    case("phishing", C=10, gamma=0.5),
    case("magic", C=10, gamma=0.1),
    case("letter", C=10, gamma=2),
    case("a9a[10000]", C=1, gamma=0.0488),
    case("mnist10k parity", C=10, gamma=0.02),
    case("california[10000]", "SVR", C=10, gamma=0.125, epsilon=0.1),
]
SEARCHES = [case("magic[4000]")]
GRID = {"C": [2.0**power for power in range(-3, 8, 2)], "gamma": [2.0**power for power in range(-7, 2, 2)]}
KERNEL_MEMORY = [
    case("skin[61264]", C=1, gamma=1),
    case("skin[122528]", C=1, gamma=1),
    case("skin", C=1, gamma=1),
]

LINEAR_FITS = [linear(data, C) for data in ("a9a", "w8a", "cod-rna") for C in (1, 100)]
OTHER_LINEAR_FITS = [linear("sector halves", 1), linear("svmguide1 scaled", 10)]
UNTUNED_LINEAR_FITS = [linear("mammography", 1), linear("a9a.t", 10), linear("cpusmall halves scaled", 1)]
LINEAR_MEMORY = [linear("gaussians[100000]", 1), linear("gaussians[1000000]", 1), linear("sector halves", 1)]
DENSE_DUALS = [case(f"magic[{rows}]", C=10, gamma=0.1) for rows in (500, 2000, 4000)]
EPOCHS = [linear(data, 1) for data in ("a9a", "w8a", "cod-rna", "sector halves")]

SQUARED_HINGE_FITS = [
    case(data, "LinearSVC", C=1) for data in ("covtype", "mnist60k parity", "a9a", "news20", "sector")
]
L1_FITS = [case("news20", "LinearSVC", penalty="l1", C=1)]
ROBUST_FITS = [
    case(data, problem, C=1, **shape)
    for problem, shape in (("QuantileSVR", {"tau": 0.9}), ("HuberSVR", {"delta": 1}))
    for data in ("california", "cpusmall scaled", "covtype[50000] first scaled")
]
RANKINGS = [case(f"mq2008 {fold}", "RankSVM", C=1) for fold in range(1, 6)]
SPARSE_QPS = [
    case(name, "QP")
    for name in (
        *("AUG2DQP", "CONT-050", "DTOC3", "HUESTIS", "KSIP", "LISWET1", "LISWET3", "POWELL20"),
        *("Q25FV47", "QFORPLAN", "QSCFXM3", "QSHIP12L", "STCQP1", "YAO"),
    )
]
