"""The names that the results of `probe` use."""

from typing import NamedTuple

EXPERIMENT = ("target", "across", "pooling", "snippet_s")  # the conditions that the tasks on one sample share
TEST_SETS = "samples of test speakers"  # a task's digest of them
TEST_DATA = "test data"  # a task's option: where the other corpus that it tests on lies
SAMPLE = "sample"  # a task's source: the file of its snippets

# Domains, beside the values of the `across` column.
ALL = "all"
ALL_BUT = "all but "
EACH, SAME, OTHERS = "each", "same", "others"  # the mean of the one-domain probes, in and out of their domains
CORPUS = "corpus "

CROSS_VALIDATED = "cv_accuracy"  # the measure that chooses an experiment's layer
GENDER = "Gender here is the corpus’s own label, cut to two classes."


class Question(NamedTuple):
    measure: str
    train_domain: str = ALL
    test_domain: str = ALL


MAIN_QUESTION = Question("accuracy")


class ProbeConditions(NamedTuple):
    target: str
    across: str
    pooling: str
    snippet_s: float
    size_hours: float  # as asked for
    train_domain: str
    test_domain: str
    train_hours: float  # of this probe
