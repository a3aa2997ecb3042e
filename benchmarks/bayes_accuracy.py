"""Accuracy and log-loss of naive Bayes with its defaults, on the labelled sets of the data folder."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB

import halfseen as hs
from benchmarks.harness import data_folder, figure

DRAWS = 20
COURSE = ("bio", "nlp", "overlap", "semisup_cor0.8", "multitask_n2", "new_multitask_n3", "tasks")


def svmlight_pair(stem):
    X, y = hs.read_svmlight(data_folder() / f"{stem}.train")
    test, truth = hs.read_svmlight(data_folder() / f"{stem}.dev", X.shape[1])
    return X[:, 1:], y.to_numpy().astype(str), test[:, 1:], truth.to_numpy().astype(str)


def as_matrix(digits):
    return np.array([list(label) for label in digits]).astype(int)


def course_set(name):
    X, y, test, truth = svmlight_pair(f"course/{name}")
    codes = {label: code for code, label in enumerate(sorted({*y, *truth} - {"-1"}))}
    y, truth = (np.array([codes.get(label, -1) for label in labels]) for labels in (y, truth))
    return X, y, test[truth >= 0], truth[truth >= 0], BernoulliNB() if X.max() == 1 else MultinomialNB()


def sms_set():
    lines = (data_folder() / "text/sms_spam.tsv").read_text(encoding="utf-8").rstrip("\n").split("\n")
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    y, words = (np.array(labels) == "spam").astype(int), CountVectorizer(min_df=2)
    return (
        words.fit_transform(texts[:4000]),
        y[:4000],
        words.transform(texts[4000:]),
        y[4000:],
        MultinomialNB(),
    )


def table_set(name):
    """To scikit-learn a blank is one more category."""
    cells = np.loadtxt(data_folder() / "tables" / name, str, delimiter=",")
    cells = np.random.default_rng(0).permutation(cells)
    codes = np.stack([np.unique(column, return_inverse=True)[1] for column in cells.T], axis=1)
    X, y, cut = np.where(cells == "?", np.nan, codes)[:, 1:], codes[:, 0], len(cells) * 7 // 10
    return X[:cut], y[:cut], X[cut:], y[cut:], CategoricalNB(min_categories=codes.max(axis=0)[1:] + 1)


def labelled_sets():
    yield "sms", sms_set()
    yield "mushrooms", table_set("agaricus-lepiota.data")
    yield "house votes", table_set("house-votes-84.data")
    yield from ((name, course_set(name)) for name in COURSE)


def marks(model, test, truth):
    """Accuracy and log-loss. A class that the draw lacks has the least probability."""
    probs = (model.predict_proba(test) * (model.classes_ == truth[:, np.newaxis])).sum(axis=1)
    return np.mean(model.predict(test) == truth), -np.log(np.maximum(probs, 1e-15)).mean()


def with_few_labels(data, n_labels, seed):
    """The marks of halfseen with the other rows unlabelled, of halfseen without them, and of scikit-learn."""
    X, y, test, truth, peer = data
    kept = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(y >= 0))[:n_labels])
    partly = np.full(len(y), -1)
    partly[kept] = y[kept]
    zero_for_blanks = np.nan_to_num if isinstance(X, np.ndarray) else lambda X: X
    return [
        marks(hs.NaiveBayes(unlabelled=-1).fit(X, partly), test, truth),
        marks(hs.NaiveBayes().fit(X[kept], y[kept]), test, truth),
        marks(peer.fit(zero_for_blanks(X[kept]), y[kept]), zero_for_blanks(test), truth),
    ]


def bench_few_labels():
    """mean accuracy / log-loss with the unlabelled rows, without them, and of scikit-learn"""
    for name, data in labelled_sets():
        for n_labels in (20, 100, 500):
            means = np.mean([with_few_labels(data, n_labels, seed) for seed in range(DRAWS)], axis=0)
            text = "   ".join(f"{accuracy:.3f} / {loss:<8.3g}" for accuracy, loss in means)
            is_met = means[0, 0] >= means[1, 0] - 0.01 and means[0, 1] <= means[2, 1]
            if (name, n_labels) == ("sms", 100):
                is_met &= means[0, 0] >= 0.975
            figure(f"{name}, {n_labels} labels", text, "no harm, lower loss", is_met)


def bench_several_labels():
    """exact matches"""
    for name, target in (("medical", 0.5), ("bibtex", 0.2)):
        X, y, test, truth = svmlight_pair(f"multilabel/{name}")
        found = {
            mode: hs.MultiTaskNaiveBayes(mode, latent_states=60)
            .fit(X, as_matrix(y))
            .score(test, as_matrix(truth))
            for mode in ("independent", "joint", "latent")
        }
        figure(f"{name}, independent", f"{found['independent']:.3f}")
        figure(f"{name}, joint", f"{found['joint']:.3f}", target, found["joint"] >= target)
        is_above = found["latent"] > found["independent"]
        figure(f"{name}, 60 latent states", f"{found['latent']:.3f}", "above independent", is_above)
