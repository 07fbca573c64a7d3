import json

import numpy as np
import PIL.Image
import pytest
from sklearn import metrics

import sfumato


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_scikit_learns(seed):
    rng, labels = np.random.default_rng(seed), ["b", "a", "c"]
    truth = rng.choice(labels, 60, p=[0.6, 0.25, 0.15]).tolist()
    shares = rng.random((60, 3)).round(1)  # with ties
    said = [labels[index] for index in shares.argmax(axis=1)]
    scores = sfumato.score_classes(truth, said, shares, labels)
    areas = [metrics.roc_auc_score(np.equal(truth, label), shares[:, n]) for n, label in enumerate(labels)]
    scikit_learns = {name: value for name, value in scores.values.items() if name != "calibration_error"}
    assert scikit_learns == pytest.approx(
        {
            "images": 60,
            "accuracy": metrics.accuracy_score(truth, said),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
            "f1": metrics.f1_score(truth, said, average="macro"),
            "auc": np.mean(areas),
        }
    )
    assert scores.tables["classes"]["precision"] == pytest.approx(
        metrics.precision_score(truth, said, average=None)
    )
    assert scores.tables["confusion"]["images"] == [
        n for n in metrics.confusion_matrix(truth, said).flat if n
    ]


@pytest.fixture
def pets(tmp_path):
    for name in ["=cats/1.png", "=cats/2.png", "7/1.png", "7/3.png"]:
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.new("L", (2, 2)).save(tmp_path / "pets" / name)
    return tmp_path / "pets"


ROWS = [("=cats/1.png", "'=cats"), ("old/=cats/2.png", "7"), (r"C:\pets\7\1.png", "7"), ("3.png", "7")]


@pytest.mark.parametrize(
    ("header", "separator", "end"),
    [
        ("file,label", ",", "\n"),
        ("\ufeffResults\r\n\r\nFile;Predicted", ";", "\r\n"),
        ("path\tLABEL", "\t", "\n\n"),
    ],
)
def test_tables_as_people_save_them(pets, cli, tmp_path, header, separator, end):
    lines = [header, *(separator.join(row) for row in [*ROWS, ("other.png", "7")])]
    (tmp_path / "p.csv").write_text(end.join(lines), encoding="utf-8", newline="")
    scores = json.loads(cli("evaluate", tmp_path / "p.csv", pets, "--json").stdout)
    assert [scores[key] for key in ("images", "accuracy", "passed_over")] == [4, 0.75, 1]
    assert [(row["class"], row["recall"]) for row in scores["classes"]] == [("7", 1), ("=cats", 0.5)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[1:], r"no prediction of its own for .*=cats.1\.png"),
        ([*ROWS, ROWS[0]], "several predictions"),
        ([("1.png", "7"), *ROWS[1:2], *ROWS[3:]], "no prediction of its own"),
        ([(file, "dog") for file, _ in ROWS], "'dog', names a class folder"),
        ([*ROWS, ("x.png", "")], "prediction 5: it needs a value"),
    ],
)
def test_nothing_is_guessed_or_dropped(pets, tmp_path, rows, message):
    (tmp_path / "p.csv").write_text("\n".join(map(",".join, [("file", "label"), *rows])))
    with pytest.raises(sfumato.InputError, match=message):
        sfumato.evaluate(tmp_path / "p.csv", pets)


def test_training_images_are_not_scored_along_with_held_out_ones(tmp_path):
    names = [f"{split}/{label}/1.png" for split in ("train", "test") for label in ("cat", "dog")]
    for name in names:
        sfumato.write_image(tmp_path / "data" / name, np.zeros((2, 2), np.uint8))
    (tmp_path / "p.csv").write_text("file,label\ntest/cat/1.png,cat\ntest/dog/1.png,cat\n")
    with pytest.raises(sfumato.UsageError, match="holds the splits test, train"):
        sfumato.evaluate(tmp_path / "p.csv", tmp_path / "data")
    assert sfumato.evaluate(tmp_path / "p.csv", tmp_path / "data/test").values["accuracy"] == 0.5
